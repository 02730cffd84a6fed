// The tree dialect's types and ops, and small helpers for building them.

#ifndef ESPALIER_DIALECT_TREE_IR_TREE_H
#define ESPALIER_DIALECT_TREE_IR_TREE_H

#include "espalier/Dialect/Tree/IR/Interfaces.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

#include "espalier/Dialect/Tree/IR/TreeDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "espalier/Dialect/Tree/IR/TreeAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "espalier/Dialect/Tree/IR/TreeTypes.h.inc"

namespace espalier::tree {

/// The two parameters of a column, accumulator or tape type.
mlir::Type rowTypeOf(mlir::Type store);
mlir::Type valueTypeOf(mlir::Type store);

/// A row type, written as a domain.
mlir::ParseResult parseDomain(mlir::AsmParser &parser, mlir::Type &row);
void printDomain(mlir::AsmPrinter &printer, mlir::Type row);

/// Empty for a scalar.
llvm::ArrayRef<int64_t> shapeOf(mlir::Type type);
/// A tensor, or `element` itself if the shape is empty.
mlir::Type typeWithShape(mlir::Type element, llvm::ArrayRef<int64_t> shape);
/// Whether a type is a real scalar or tensor.
bool isReal(mlir::Type type);

/// An optional array of strings on a sweep that names its results in print.
inline constexpr llvm::StringLiteral labelsAttrName = "labels";

} // namespace espalier::tree

#define GET_OP_CLASSES
#include "espalier/Dialect/Tree/IR/TreeOps.h.inc"

#endif
