// Products with matrices that are too many to count through, or to pack.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_TABLES_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_TABLES_H

#include "Tiles.h"

namespace espalier::cpu {

using MatrixVisitor =
    llvm::function_ref<void(Expr matrix, Ptr list, Expr count)>;

/// Lists the vectors of a buffer that choose each matrix, in a time that
/// follows the rows alone, and visits each list. Returns the number listed.
Expr forEachChosenMatrix(FrameCode &code, mlir::Value choice,
                         mlir::Value buffer, MatrixVisitor body);

/// A matrix as it lies in a parameter.
struct PlainMatrix {
  Ptr start;
  int64_t inputs, outputs, pitch;
  bool transposed; ///< Whether it has a row for each input.
};

/// For each of `count` listed rows, sets the output to the matrix times the
/// input.
void multiplyInPlace(FrameCode &code, const PlainMatrix &matrix, Ptr list,
                     Expr count, ListedRows input, ListedRows output);

} // namespace espalier::cpu

#endif
