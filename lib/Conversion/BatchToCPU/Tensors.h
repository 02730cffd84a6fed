// The tensors of row-wise code, computed element by element inside fused loops.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_TENSORS_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_TENSORS_H

#include "Codegen/Elements.h"
#include "FrameCode.h"
#include "Fusion.h"

#include <set>

namespace espalier::cpu {

/// A position on an axis: a loop's counter, if any, plus a constant.
struct Index {
  Expr counter;
  int64_t offset = 0;
};

/// Some elements of a tensor: `lanes` in a row along `axis`, or one if that is
/// -1.
struct Point {
  llvm::SmallVector<Index> indices;
  int axis = -1;
  int64_t lanes = 1;

  /// The same elements on some of the axes, in a new order; -1 is index 0.
  Point pick(llvm::ArrayRef<int64_t> axes) const;
};

/// The elements from a corner up to some sizes.
struct Box {
  Point corner;
  llvm::SmallVector<int64_t> shape;
};

/// A tensor to be stored, or combined with what is there.
struct Write {
  mlir::Value value;
  View target;
  std::optional<tree::Combiner> combiner;
  /// Of a target that is not cleared: see `addedFlagOf`.
  std::optional<Ptr> added;
};

/// A tensor is either in memory or lazy: a formula for its elements, which is
/// evaluated in the loop that needs them.
class Tensors {
public:
  explicit Tensors(FrameCode &code) : code(code) {}

  /// Scalars are computed in order, and only looked up here.
  Expr scalar(mlir::Value value);
  void define(mlir::Value value, Expr scalar) { scalars[value] = scalar; }
  void define(mlir::Value value, const View &view) { views[value] = view; }
  /// Prepares the result of a lazy op, and computes it if it is a scalar.
  void defineLazy(mlir::Operation *op);

  /// Scratch space for a tensor of this type.
  View allocate(mlir::Type type);
  /// Computes a tensor into memory, unless it is there already.
  View keep(mlir::Value value);
  void keepTogether(llvm::ArrayRef<mlir::Value> values,
                    llvm::function_ref<View(mlir::Value)> placeFor);
  /// The same elements in a new shape.
  View reshaped(mlir::Value value, mlir::Type type);
  void fill(const View &target, llvm::ArrayRef<int64_t> shape, double number);

  /// Performs writes, with one loop for all the pieces of one shape.
  void write(llvm::ArrayRef<Write> writes);

  /// Computes a reduction that is not lazy.
  void reduce(tree::Reduction op);

  /// Makes a tensor fit for `element` at any point, not only within a piece.
  void makeSeamless(mlir::Value value);
  Expr element(mlir::Value value, const Point &point);

  /// Runs code that may be skipped or repeated, so that what it keeps is not
  /// taken to be in memory afterwards.
  void nested(llvm::function_ref<void()> body);

private:
  /// For each axis, the indices at which a concatenation changes operand.
  using Seams = llvm::SmallVector<std::set<int64_t>>;
  using Visitor = llvm::function_ref<Exprs(const Point &, const Exprs &)>;

  Seams seamsOf(mlir::Value value);
  Seams findSeams(mlir::Operation *op);
  Exprs visit(Point point, llvm::ArrayRef<int64_t> shape,
              llvm::ArrayRef<int> axes, const Exprs &carried, Visitor visitor);
  /// Whether their loop would compute `exp` or the like, and so wait on its
  /// latency.
  bool computesFunction(llvm::ArrayRef<Write> writes);
  void visitAll(llvm::ArrayRef<int64_t> shape, int axis, int64_t leastPaired,
                llvm::function_ref<void(const Point &)> visitor);
  Expr compute(mlir::Operation *op, const Point &point);
  Expr mapped(tree::Indexing op, const Point &point);
  Expr elementAt(mlir::Value operand, const Point &point,
                 llvm::ArrayRef<int64_t> axes);
  Expr addMember(mlir::Operation *op, const Nest &nest, const Point &point,
                 Expr soFar);
  void forTiles(llvm::ArrayRef<int64_t> shape, Box tile,
                llvm::ArrayRef<int> axes,
                llvm::function_ref<void(const Box &)> body);
  Exprs reduceInLanes(mlir::Operation *op, const Nest &nest, int axis,
                      const Box &tile);
  Exprs reduceAcrossLanes(mlir::Operation *op, const Nest &nest, int axis,
                          const Box &tile);
  void layAlong(mlir::Value value, int axis);
  Expr computeMask(tree::DropoutMaskOp op, const Point &point);
  Expr laneIndices(const Point &point, int axis);
  Expr position(Index index);
  Expr load(const View &view, const Point &point);
  void store(const View &view, const Point &point, Expr value);
  Ptr address(const View &view, const Point &point);
  std::optional<View> viewOf(mlir::Value value);

  FrameCode &code;
  llvm::DenseMap<mlir::Value, Expr> scalars;
  llvm::DenseMap<mlir::Value, View> views;
  llvm::DenseMap<mlir::Value, Seams> seams;
  /// How often the code that is being built runs for each entry to its loops,
  /// and the multiply-adds so far, which `nested` counts.
  int64_t repeats = 1, multiplyAdds = 0;
  /// The elements that the innermost loop's body has computed so far.
  std::map<llvm::SmallVector<intptr_t>, Expr> computed;
};

/// Copies of a point, one for each index on the listed axes, in row-major
/// order.
llvm::SmallVector<Point> spread(const Point &point,
                                llvm::ArrayRef<int64_t> shape,
                                llvm::ArrayRef<int> axes);

/// The starts of an axis's whole vectors, and of the narrower one that ends it.
/// That one is not padded, so no lane outside a tensor is ever touched.
llvm::SmallVector<Point, 2> runsOf(const Machine &machine,
                                   llvm::ArrayRef<int64_t> shape, int axis,
                                   int64_t lanes);

/// The axes from `begin` up to `end`, with the vector axis innermost.
llvm::SmallVector<int> loopOrder(size_t begin, size_t end, int vectorAxis);

} // namespace espalier::cpu

#endif
