// Row-wise steps with a position of the axis in each lane.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_POSITIONS_POSITIONCODE_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_POSITIONS_POSITIONCODE_H

#include "Tile.h"

#include "Codegen/Elements.h"

#include "espalier/Dialect/Tree/IR/Varying.h"

namespace espalier::cpu {

/// A row runs one op at a time over its whole tile, so that branches and loops
/// over nodes cost once for all positions. Each loop over the tile's blocks
/// also computes the element-wise ops that lead to it.
///
/// Spare lanes repeat other positions, and their adjoints are zero. Where
/// positions disagree, both sides of a branch run, and only their writes are
/// masked.
class PositionCode {
public:
  PositionCode(FrameCode &code, batch::RowsOp step);
  /// Returns the multiply-adds of its products along the axis.
  Expr emit();

private:
  /// A loop's counter, which may be null, plus a constant.
  struct Offset {
    Expr counter;
    int64_t constant = 0;
  };
  using Point = llvm::SmallVector<Offset, 4>;
  using PointVisitor = llvm::function_ref<void(const Point &)>;

  /// A tensor in memory. With a `step`, it has a copy for each position: the
  /// lanes of an element lie side by side, and a block begins at its first
  /// position times the step.
  struct Place {
    Ptr base;
    llvm::SmallVector<int64_t> strides;
    Expr step;
  };
  /// Where a value goes. With `earlier`, it is first combined with that.
  struct Sink {
    Place to;
    std::optional<Place> earlier;
    tree::Combiner combiner = tree::Combiner::Sum;
    Expr toResidues;
    bool masked = false;
  };
  /// The positions that elements are computed for.
  struct Cursor {
    Expr block;
    Offset lane;
    int64_t width = 1;
  };
  using Key = std::vector<std::pair<const void *, int64_t>>;

  // In PositionCode.cpp.
  void emitBlock(mlir::Block &block);
  void emitOp(mlir::Operation *op);
  void emitIf(mlir::scf::IfOp op);
  void emitMaskedSide(mlir::scf::IfOp op, bool taken);
  void emitLoop(tree::ReduceOp op);
  void emitElementwise(mlir::Operation *op);
  void emitChoice(mlir::arith::SelectOp op);
  void emitQuotient(mlir::Value result, mlir::Value dividend,
                    mlir::Value divisor);
  /// Whether a test, which may write too, holds at some position.
  Expr atAnyPosition(llvm::function_ref<Expr()> test);
  void emitScalarCode(tree::ScalarImplementation op);
  void emitByLane(mlir::Operation *op);
  void yieldTo(mlir::OpOperand &use, const Sink &sink);
  double visitsOf(mlir::Value value) const;
  bool canWait(mlir::Value value) const;
  /// Whether it is a reduction or a concatenation that no loop has computed
  /// yet.
  bool isPending(mlir::Value value) const {
    return llvm::isa_and_nonnull<tree::Reduction, tree::ConcatOp>(
               value.getDefiningOp()) &&
           !lazy.contains(value) && !places.contains(value) &&
           !scalars.contains(value);
  }
  bool isScalar(mlir::Value value) const {
    return !varies(value) && !isTensor(value);
  }

  // In Elements.cpp.
  /// These loops, and `inScope`, forget what was computed within them.
  void inScope(llvm::function_ref<void()> body);
  void withCursor(const Cursor &at, llvm::function_ref<void()> body);
  Exprs foldBlocks(llvm::ArrayRef<Expr> start,
                   llvm::function_ref<Exprs(const Exprs &)> body);
  /// With `varying` false, they run once and with no lanes.
  void forBlocks(bool varying, llvm::function_ref<void()> body);
  void forLanes(bool varying, llvm::function_ref<void()> body);
  /// At most `unrolled` points are written out.
  void forPoints(llvm::ArrayRef<int64_t> shape, int64_t unrolled,
                 PointVisitor visit);
  Expr numberOf(Offset offset);
  Ptr addressOf(const Place &place, const Point &point);
  /// The elements of one lane, or of a place without copies.
  View viewOf(const Place &place);
  Expr load(const Place &place, const Point &point, mlir::Type type);
  /// A scalar, unless the value varies.
  Expr element(mlir::Value value, const Point &point = {});
  /// The same, with the cursor's lanes if `wide`.
  Expr element(mlir::Value value, const Point &point, bool wide);
  Expr compute(mlir::Operation *op, const Point &point);
  Point sourceOf(tree::Indexing op, const Point &point);
  Expr activeLanes();
  int64_t costOf(mlir::Value value) const;
  int64_t unrolledPointsOf(mlir::Value value) const;

  // In Writes.cpp.
  Place allocate(mlir::Type type, bool varying);
  Place copiesAt(Ptr base, mlir::Type type);
  /// Where a value is best computed: where it would be copied to, if possible.
  Place placeFor(mlir::Value value);
  void define(mlir::Value value, const Place &place);
  /// Where a value lies, after computing it if need be.
  Place keep(mlir::Value value);
  void put(const Sink &sink, const Point &point, Expr element);
  bool isFlat(mlir::Value value) const;
  void write(mlir::Value value, const Sink &sink);
  void writeParts(tree::ConcatOp op, const Sink &sink);
  void fill(const Place &place, mlir::Type type, Expr scalar);

  // In Reductions.cpp.
  bool fuseIntoUse(mlir::Operation *op);
  void reduce(tree::Reduction op, const Sink &sink);
  void addOverPositions(mlir::Value value, const View &target, Expr toResidues);
  void forChunks(int64_t size, int64_t most,
                 llvm::function_ref<void(Offset first, int64_t count)> visit);
  Expr factorOf(mlir::Value operand, const Point &point);
  /// Combines the terms of some elements of a reduction with their totals,
  /// which may be null at first if `unrolled`.
  Exprs withTerms(const tree::Nest &nest, mlir::ValueRange operands,
                  llvm::ArrayRef<Point> points, Exprs totals, bool unrolled,
                  bool masked);

  // In Memory.cpp.
  Ptr ofTile(mlir::FlatSymbolRefAttr datum, bool held, size_t member,
             mlir::Type element);
  Expr slotOf(mlir::FlatSymbolRefAttr datum, bool held, mlir::Value row);
  Place entriesOf(mlir::FlatSymbolRefAttr datum, bool held, mlir::Value row);
  void emitField(tree::FieldOp op);
  void emitEntryTest(mlir::Operation *op);
  void emitParam(tree::ParamOp op);
  bool readConsecutive(tree::IndexOp op, Place whole);
  void emitIndex(tree::IndexOp op);
  Expr placeAlong(mlir::Value index, mlir::Type tensor, uint64_t axis);
  void forVectors(llvm::function_ref<View()> ofLane,
                  llvm::function_ref<void(llvm::ArrayRef<View>)> visit);
  void forPieces(mlir::Type type, const View &view,
                 llvm::function_ref<void(const Point &, int64_t count)> visit);
  void gather(mlir::Value result, llvm::function_ref<View()> ofLane);
  Place rowIn(mlir::Value buffer, mlir::Value row);
  Place orZeros(Expr condition, Place place, mlir::Type type);
  void emitLoad(batch::LoadOp op);
  void emitStore(batch::StoreOp op);
  void emitAdd(batch::AddOp op);
  void addToCopies(batch::AddOp op);
  void scatter(batch::AddOp op, tree::PlaceOp placed);

  FrameCode &code;
  batch::RowsOp step;
  int64_t lanes, mostPositions;
  Expr numCopies;
  tree::Varying varies;

  llvm::DenseMap<mlir::Value, Expr> scalars;
  llvm::DenseMap<mlir::Value, Place> places;
  /// The values that are computed where they are used, with what that costs.
  llvm::DenseMap<mlir::Value, int64_t> lazy;
  /// By an op that asks about a `per` datum: as in `abi::Tile`.
  llvm::DenseMap<mlir::Operation *, Place> entries;
  /// The uses whose value was computed where they would have put it.
  llvm::DenseSet<mlir::OpOperand *> fulfilled;

  mlir::Block *emitting = nullptr;
  Cursor cursor;
  /// If set, a reduction reads what lacks the axis before this loop.
  mlir::Operation *blockLoop = nullptr;
  std::map<Key, Expr> computed;
  /// The positions that have come this way, unless all have.
  std::optional<Place> mask;
};

} // namespace espalier::cpu

#endif
