// Questions about a module's declarations and about the shape of its program.

#ifndef ESPALIER_DIALECT_TREE_IR_QUERIES_H
#define ESPALIER_DIALECT_TREE_IR_QUERIES_H

#include "espalier/Dialect/Tree/IR/Tree.h"

namespace espalier::tree {

/// The declaration of this name in the module around `from`, or null.
template <typename Declaration>
Declaration lookup(mlir::Operation *from, mlir::FlatSymbolRefAttr name) {
  return llvm::dyn_cast_or_null<Declaration>(
      mlir::SymbolTable::lookupNearestSymbolFrom(from, name));
}

/// The module's only op of a kind, or null.
template <typename Op>
Op onlyOp(mlir::ModuleOp module) {
  auto ops = module.getOps<Op>();
  return ops.empty() ? Op() : *ops.begin();
}

/// The constructors of a node type, or those of them that are named; none for
/// any other row.
llvm::SmallVector<ConstructorOp> constructorsOf(mlir::Operation *from,
                                                mlir::Type row,
                                                mlir::ArrayAttr names = {});
/// The constructors that a case runs for.
llvm::SmallVector<ConstructorOp> constructorsOf(CaseOp rowCase);
/// The fields of a constructor or an example that hold nodes, by slot.
llvm::SmallVector<MemberOp> nodeFieldsOf(mlir::Operation *owner);
/// Whether a list of strings, which may be null, has this one.
bool lists(mlir::ArrayAttr names, llvm::StringRef name);
/// Checks that all the names are constructors of a node type.
mlir::LogicalResult verifyConstructors(mlir::Operation *op, mlir::Type row,
                                       mlir::ArrayAttr names);

/// Checks that some constructor of a node type has this child field.
mlir::LogicalResult verifyChildField(mlir::Operation *op, mlir::Type node,
                                     llvm::StringRef field);

/// The rows whose lists hold such items; null if the datum is no list.
mlir::Type ownerOf(mlir::Operation *from, ItemType item);
/// The type of the members of a set that belongs to a node or an example.
mlir::Type memberOf(NodeSet set, mlir::Type owner, mlir::StringAttr field);

/// Checks that `part` is what some leading indices leave of `whole`.
mlir::LogicalResult verifyPart(mlir::Operation *op, mlir::Type whole,
                               size_t indices, mlir::Type part);

/// A fold, a descend, a recurrence or a map.
class Sweep {
public:
  Sweep(mlir::Operation *op)
      : op(llvm::isa_and_nonnull<FoldOp, DescendOp, RecurOp, MapOp>(op)
               ? op
               : nullptr) {}
  explicit operator bool() const { return op; }
  mlir::Operation *operator->() const { return op; }
  mlir::Operation *operation() const { return op; }

  mlir::Block &body() const { return op->getRegion(0).front(); }
  mlir::Type row() const;
  llvm::SmallVector<CaseOp> cases() const {
    return llvm::to_vector(body().getOps<CaseOp>());
  }
  llvm::StringRef label(unsigned column) const;
  void setLabels(llvm::ArrayRef<llvm::StringRef> labels) const;

private:
  mlir::Operation *op;
};

/// The sweeps of a program, in order.
llvm::SmallVector<Sweep> sweepsOf(ProgramOp program);

/// Whether the cases of a sweep that fill one column fill the same others.
bool fillsInGroups(Sweep sweep);

/// The result that a sweep's block argument stands for; otherwise the value.
mlir::Value finishedColumn(mlir::Value column);

/// Where a yield's operands go: a case's columns, or else an op's results.
mlir::ValueRange takersOf(mlir::Operation *yield);

/// If an op reads a derived parameter, the column that holds it; or else null.
mlir::Value columnBehind(mlir::Operation *op);
/// Checks that `op` may give a parameter the value in a store of these types.
mlir::LogicalResult verifyDerivation(mlir::Operation *op,
                                     mlir::FlatSymbolRefAttr name,
                                     mlir::Type row, mlir::Type value);

/// What a value or a finished column is computed from: an op's operands, what a
/// region yields for it, the condition or the set of that region, and the
/// column behind a derived parameter.
llvm::SmallVector<mlir::Value> inputsOf(mlir::Value value);

/// Whether the program asks for a gradient in the datum that an op reads.
bool isDifferentiated(FieldOp field);

/// Whether an op costs much more than reading its result from memory.
bool isCostly(mlir::Operation *op);
/// How many elements an op's loops read of an operand, which is more than it
/// has if they come back to each.
int64_t visitsOf(mlir::OpOperand &use);

/// A value that a batched product can read in place: a parameter's part of two
/// or more axes, or a slice of one of two.
struct Weight {
  mlir::Value value;
  ParamOp param;
  /// Where a slice begins in its matrix; empty for a whole one.
  llvm::SmallVector<int64_t, 2> corner;

  explicit operator bool() const { return static_cast<bool>(value); }
};
/// False if the value is no such thing.
Weight asWeight(mlir::Value value);
/// The operand of a product that is a weight.
Weight weightOf(ContractOp product);

/// Where a node may lie, seen from another: a set of these bits. It is `Around`
/// if steps to siblings or neighbours lead there, or steps both up and down.
enum Relation : uint8_t {
  Itself = 1,
  Below = 2,
  Above = 4,
  Around = 8,
  Elsewhere = 16
};
unsigned relationTo(mlir::Value node, mlir::Value origin);

/// The loop over children whose member or edge a value is, or null.
ReduceOp childLoopOf(mlir::Value row);

/// The one row that each execution of `op` has to itself: that of the region
/// that ends the search (a case, or its like in a later dialect), or the edge
/// or the item of a loop over that row's children or list. Null inside any
/// other loop.
mlir::Value privateRowOf(mlir::Operation *op);

/// What a row is called in print.
llvm::StringRef nameOfRow(mlir::Type row);

/// The name that a NameLoc gives an op's result in print, or `otherwise`.
llvm::StringRef nameOf(mlir::Operation *op, llvm::StringRef otherwise);

} // namespace espalier::tree

#endif
