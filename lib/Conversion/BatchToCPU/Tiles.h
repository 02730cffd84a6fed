// The microkernels: register tiles of a matrix product, for any vector width.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_TILES_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_TILES_H

#include "FrameCode.h"

namespace espalier::cpu {

/// Some rows of a buffer, by a list of their numbers.
struct ListedRows {
  Ptr base;    ///< Row 0.
  Expr stride; ///< In elements.
};

/// Visits the whole blocks of a length, and then the shorter one that ends it.
void forEachBlock(Code &code, int64_t length, int64_t size,
                  llvm::function_ref<void(Expr start, int64_t size)> body);

/// The heart of every product: `rows` by `vectors` accumulators, which stay in
/// registers while each step broadcasts a scalar for each row and multiplies it
/// by a row of the panel. Those lie `pitch` apart.
Exprs accumulateTile(Code &code, const Machine &machine, int64_t rows,
                     int64_t vectors, Ptr panel, int64_t pitch, Expr depth,
                     llvm::function_ref<Ptr(int64_t row, Expr k)> scalarAt,
                     llvm::function_ref<void(Expr k)> atEachStep = nullptr);

/// For each of `count` listed rows, sets `vectors` vectors of the output to the
/// row of the input times a packed panel of `depth` rows. With `fetchesNext`,
/// the panel that follows it is on its way to the cache meanwhile.
void multiplyPanel(FrameCode &code, const Machine &machine, int64_t vectors,
                   Ptr list, Expr count, ListedRows input, Ptr panel,
                   Expr depth, ListedRows output, bool fetchesNext = false);

/// A tile's worth of columns of some listed rows, and where to pack them.
struct Strip {
  Ptr list;
  ListedRows from;
  Ptr to;
};

/// Adds lhs^T rhs to a tile of `rows` by `columns`. Both are packed, with
/// `depth` rows: `lhs` of a whole tile's rows, and `rhs` of whole vectors.
/// `toResidues` is from `distanceToResidues`. `next` is packed meanwhile, while
/// the arithmetic hides the wait for it.
void addTile(FrameCode &code, const Machine &machine, int64_t rows,
             int64_t columns, Ptr lhs, Ptr rhs, Expr depth, Ptr tile,
             Expr stride, Expr toResidues,
             const std::optional<Strip> &next = std::nullopt);

} // namespace espalier::cpu

#endif
