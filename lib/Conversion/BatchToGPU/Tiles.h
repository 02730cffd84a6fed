// A workgroup's tile of a matrix product, and the vectors that go into it.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOGPU_TILES_H
#define ESPALIER_LIB_CONVERSION_BATCHTOGPU_TILES_H

#include "KernelCode.h"

namespace espalier::gpu {

/// One side of a product: a line for each row or column of the tile.
struct Factor {
  using Line = std::function<Expr(Expr depth)>;

  /// Whether a line's elements lie together in memory, rather than a depth's.
  bool alongDepth;
  /// Does what all elements of a line have in common.
  std::function<Line(Expr line)> open;
};

/// Both factors pass through workgroup memory, a slab at a time, and the next
/// slab is loaded during the arithmetic. Each thread sums a square of the tile
/// in registers, in the order of depth.
class Tile {
public:
  static constexpr int64_t height = 32, width = 64, square = 4;

  /// The products will be no deeper than `mostDepth`.
  Tile(KernelCode &code, int64_t mostDepth);

  Exprs zeros();
  /// Adds a product to the thread's sums. The whole workgroup takes part.
  Exprs accumulate(const Exprs &sums, const Factor &rows, const Factor &columns,
                   Expr depth);
  /// Visits the thread's sums within the first rows and columns.
  void forSums(const Exprs &sums, Expr rows, Expr columns,
               llvm::function_ref<Ptr(Expr row)> rowAddress,
               llvm::function_ref<void(Ptr place, Expr sum)> body);

private:
  /// An element that the thread brings into workgroup memory.
  struct Fetch {
    Factor::Line line;
    Expr depth;
    Ptr place;
  };

  void addFetches(const Factor &factor, Ptr slab, int64_t lines,
                  llvm::SmallVectorImpl<Fetch> &fetches);
  Exprs multiplySlabs(const Exprs &sums);

  KernelCode &code;
  int64_t slabDepth;
  Ptr rowSlab, columnSlab;
  Expr firstRow, firstColumn;
};

/// The vectors that a matrix step finds in its task's rows, by their numbers.
class Vectors {
public:
  /// `buffer` is one of the step's, and `choice` may be null.
  Vectors(TaskCode &code, mlir::Value buffer, mlir::Value choice);

  Expr count() { return code.numPlaces() * perRow; }
  Expr rowOf(Expr vector) { return code.rowAt(quotient(vector, perRow)); }
  Ptr in(mlir::Value buffer, Expr vector);
  Expr choiceOf(Expr vector);

  /// Some of a chunk's vectors, in order.
  struct Selection {
    Expr first;
    Ptr offsets;
    Expr count; ///< An i32.
  };
  static constexpr int64_t chunk = threads;
  /// Those from `first` on whose choice is wanted. The whole workgroup takes
  /// part.
  Selection select(Expr first, llvm::function_ref<Expr(Expr choice)> isWanted);
  Expr at(const Selection &selection, Expr place);

private:
  TaskCode &code;
  int64_t perRow;
  mlir::Value choice;
};

} // namespace espalier::gpu

#endif
