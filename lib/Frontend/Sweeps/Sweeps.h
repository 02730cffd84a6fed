// Assembles the program from sweeps, and carries per-example values from the
// case that computed them to the cases that need them.

#ifndef ESPALIER_LIB_FRONTEND_SWEEPS_SWEEPS_H
#define ESPALIER_LIB_FRONTEND_SWEEPS_SWEEPS_H

#include "Values/Builder.h"

#include <map>

namespace espalier::frontend {

/// The code of a case while it is emitted, in a block that belongs to no op.
struct CaseBody {
  CaseBody(Builder &builder, mlir::Type rowType);
  bool isForExample() const { return row == example; }

  std::unique_ptr<mlir::Block> block = std::make_unique<mlir::Block>();
  mlir::Value row, example;
};

/// A sweep joins the program when it is finished, and so after all that it
/// reads.
class Sweeps {
public:
  /// `firstTree` is the example's first field that holds a tree, if any.
  Sweeps(Builder &builder, tree::ProgramOp program, const Field *firstTree);

  /// The columns of a map that yields `values`. An equal map is reused.
  mlir::ValueRange addMap(CaseBody &body, mlir::ValueRange values,
                          StringRef label);
  /// Makes `body` the next case of `sweep`.
  void addCase(mlir::Operation *sweep, CaseBody &body, mlir::ValueRange fills,
               mlir::ValueRange values);
  /// Moves a finished sweep to the end of the program.
  void append(mlir::Operation *sweep, ArrayRef<StringRef> labels);

  /// Whether a value is the same at every node of an example.
  bool isPerExample(mlir::Value value);
  /// A recipe for a per-example value of `source`: a read of a column, or a few
  /// cheap ops that are better repeated, so that a parameter stays one. Equal
  /// values have the same recipe.
  mlir::Value pack(mlir::Value value, const CaseBody &source, int depth = 0);
  /// Emits a recipe at the insertion point.
  mlir::Value unpack(mlir::Value recipe, mlir::Value example);

  // The same three, for each simple value of a compound.
  bool isPerExample(const Value &value);
  Value pack(const Value &value, const CaseBody &source);
  Value unpack(const Value &recipe, mlir::Value example);

  /// The root of the example's tree in the field `name`.
  mlir::Value argument(const Type &node, StringRef name, mlir::Value example);

private:
  using Slice = std::vector<mlir::Operation *>;
  /// The ops that compute a per-example value, in order; or nothing.
  std::optional<Slice> sliceOf(mlir::Value value);
  llvm::SmallVector<mlir::Value> inputsOf(mlir::Operation *op);
  mlir::Value columnFor(mlir::Value value);
  /// The recipe that is equal to `op`, a new op in the block of recipes.
  mlir::Value intern(mlir::Operation *op);

  Builder &builder;
  tree::ProgramOp program;
  const Field *firstTree;
  std::multimap<size_t, tree::MapOp> mapsByHash;
  CaseBody recipes;
  std::map<std::vector<const void *>, mlir::Value> recipesByKey;
};

/// Erases the ops of a program's cases, and the sweeps, that nothing uses.
void eraseUnused(tree::ProgramOp program);

} // namespace espalier::frontend

#endif
