// Row-wise steps with a row in each lane: a vector stands for each element.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_LANES_LANECODE_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_LANES_LANECODE_H

#include "BatchToCPU/FrameCode.h"
#include "Codegen/Elements.h"

#include "espalier/Dialect/Batch/Analysis/Lanes.h"

namespace espalier::cpu {

/// Lanes past the last row repeat it, so all that they read is there, and what
/// they store is right. Only their additions are masked.
class LaneCode {
public:
  enum class Form : uint8_t {
    /// Any rows, whose buffers lie as they do for any step.
    Rows,
    /// The same, but consecutive ones that fill their vectors. So the lanes'
    /// own rows are at fixed distances, and none needs a mask.
    WholeVectors,
    /// Each row stands for `Frame::numCopies`, and the copies of an element lie
    /// side by side, a vector at a time.
    Alike,
  };
  static int64_t lanesIn(Form form, const Workspace &workspace);

  LaneCode(FrameCode &code, batch::RowsOp step, Form form);
  /// Runs over some of the step's places, and returns the number of
  /// multiply-adds.
  Expr emit(Expr begin, Expr end);

private:
  /// Where a tensor lies, if the lanes are at different places.
  struct Places {
    /// One for each lane, or just one if an element's lanes lie side by side.
    llvm::SmallVector<Ptr> bases;
    llvm::SmallVector<int64_t> offsets; ///< By element.
  };
  /// What the lanes have added to one place, and not yet given to it.
  struct Pending {
    Ptr sums, target, count;
    Expr toResidues;
    llvm::SmallVector<int64_t> offsets;
  };

  // In LaneCode.cpp.
  void emitVector(Expr row, Expr numValid);
  void emitBlock(mlir::Block &block);
  void emitOp(mlir::Operation *op);
  void emitIf(mlir::scf::IfOp op);
  void emitLoop(tree::ReduceOp op);
  void emitStructure(mlir::Operation *op);
  Exprs emitYielding(mlir::Block &block);
  Exprs zerosFor(mlir::ValueRange results);
  void defineAll(mlir::ValueRange results, llvm::ArrayRef<Expr> elements);
  bool areHoisted(mlir::ValueRange operands) const;
  bool isSameForAllCopies(mlir::Operation *op) const;
  Expr before(mlir::Operation *loop, llvm::function_ref<Expr()> build);

  bool varies(mlir::Value value) const { return varying.contains(value); }
  /// A vector if the value varies, and otherwise a scalar.
  Expr element(mlir::Value value, int64_t flat = 0);
  /// The same, but a vector if `result` varies.
  Expr elementFor(mlir::Value result, mlir::Value value, int64_t flat);
  Expr vectorOf(mlir::Value value, int64_t flat = 0);
  Expr inLane(mlir::Value scalar, int64_t lane);
  /// The lanes whose additions count.
  Expr active() { return mask ? mask & valid : valid; }
  /// A bit for each lane, in an i64.
  Expr bitsOfLanes(Expr condition);

  // In Arithmetic.cpp.
  void emitElementwise(mlir::Operation *op);
  void emitIndexing(tree::Indexing op);
  void emitReduction(tree::Reduction op);
  Exprs factorsOf(tree::Reduction op, int64_t flat, int64_t term);
  /// Adds an element of a value in some lanes.
  Expr plusElement(Expr sum, mlir::Value value, int64_t flat, Expr which);
  void emitArgMax(tree::ArgMaxOp op);
  void emitScalarCode(tree::ScalarImplementation op);
  void countMultiplyAdds(int64_t count);

  // In Memory.cpp.
  /// Declines if the op must read the dataset itself, as it does for a field
  /// that only some nodes have.
  bool readGathered(mlir::Operation *op);
  void emitField(tree::FieldOp op);
  void emitParam(tree::ParamOp op);
  void emitLoad(batch::LoadOp op);
  void emitStore(batch::StoreOp op);
  void emitAdd(batch::AddOp op);
  /// Calls `find` with a lane's row, for the data of that lane's example.
  Expr forDataOf(mlir::Value row, int64_t lane,
                 llvm::function_ref<Expr(Expr row)> find);
  Places placesOf(mlir::Value value, llvm::function_ref<View(int64_t)> ofLane);
  Places placesIn(mlir::Value buffer, mlir::Value row, mlir::Value value);
  void read(mlir::Value result, const View &view);
  void read(mlir::Value result, const Places &places);
  using PieceWriter = llvm::function_ref<void(Ptr place, Expr piece)>;
  void writeApart(mlir::Value value, Places places, Expr which,
                  PieceWriter put);
  void addTo(const Places &places, mlir::Value value, Expr toResidues);
  void addLaneByLane(batch::AddOp op, Expr toResidues);
  void addToOnePlace(batch::AddOp op, Expr toResidues);
  /// Space that is zero when the step begins.
  Ptr freshScratch(mlir::Type element, int64_t count);
  void settle(const Pending &pending);

  FrameCode &code;
  batch::RowsOp step;
  bool alike, whole;
  int64_t lanes;
  llvm::DenseSet<mlir::Value> varying;
  llvm::DenseMap<mlir::Value, Exprs> values;
  /// Those that are read or computed where they are used, to spare registers.
  llvm::DenseMap<mlir::Value, std::function<Expr(int64_t)>> lazy;
  /// Those that are computed before the loop over copies.
  llvm::DenseSet<mlir::Value> hoisted;
  /// The conditions that hold in every lane, where code is now being written.
  llvm::SmallVector<mlir::Value> assumed;
  llvm::MapVector<mlir::Operation *, Pending> pendings;
  std::optional<Ptr> tally;

  mlir::Operation *rowLoop = nullptr, *copyLoop = nullptr;
  Expr copy;  ///< The first lane's.
  Expr valid; ///< The lanes that repeat no other.
  Expr mask;  ///< Those that have come this way; null if all have.
};

} // namespace espalier::cpu

#endif
