// Where everything lives: the layout of buffers, scratch space and packed
// weights, for one processor.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_WORKSPACE_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_WORKSPACE_H

#include "Codegen/Layout.h"

#include "espalier/Conversion/Passes.h"

#include "llvm/ADT/MapVector.h"

namespace espalier::cpu {

using namespace codegen;

/// The sizes that kernels are generated for.
struct Machine {
  Machine(const BatchToCPUOptions &options, mlir::Type real);

  mlir::Type real;
  int64_t realBytes;
  int64_t lanes; ///< Of a vector register.
  /// A register tile of a product is this many rows by this many vectors.
  int64_t tileRows, tileVectors;
  /// Whether row-wise code is fused and vectorised.
  bool fuse;

  int64_t accumulators() const { return tileRows * tileVectors; }
  int64_t panelWidth() const { return tileVectors * lanes; }
  int64_t padded(int64_t elements) const {
    return (elements + lanes - 1) / lanes * lanes;
  }
  /// The axis that row-wise code runs vectors along: the last, unless that is
  /// short and another is long, as with the sites of an alignment.
  int vectorAxis(llvm::ArrayRef<int64_t> shape) const;
  /// From one line along that axis to the next, in `stridesFor`.
  int64_t pitchOf(llvm::ArrayRef<int64_t> shape) const;
  /// The strides of a tensor that only generated code sees, which make its
  /// vector axis contiguous and, if it is long, aligned.
  llvm::SmallVector<int64_t> stridesFor(llvm::ArrayRef<int64_t> shape) const;
};

/// The strides that make an axis contiguous, with its lines `pitch` apart.
llvm::SmallVector<int64_t> stridesAlong(llvm::ArrayRef<int64_t> shape, int axis,
                                        int64_t pitch);

/// The elements that a tensor spans, with any gaps.
int64_t spanOf(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> strides);

/// The matrices of a parameter as a product reads them: for each matrix, panels
/// of `panelWidth` outputs, each holding those outputs for every input in turn.
/// The last panel has only as many vectors as it needs.
struct PackedWeight {
  int parameter;
  bool transposed;
  int64_t inputs, outputs;
  batch::Matrices source;
  int64_t count;
  int64_t offset;  ///< In elements of `Frame::packed`.
  int buffer = -1; ///< In place of that, for a derived parameter.
};

class Workspace : public Layout {
public:
  Workspace(batch::ProgramOp source, const BatchToCPUOptions &options,
            Program &program);

  /// An i32 for each vector of each row of a domain, in which a matrix step
  /// lists them.
  int rowList(mlir::Type row, int64_t vectors);
  /// An i32 for each edge or item, in which a step lists those of a roster.
  int listBelowRoster(mlir::Type row) {
    auto [found, isNew] = rowLists.try_emplace({row, 0});
    if (isNew)
      found->second = addBuffer(row, 4, /*table=*/-1, /*local=*/true);
    return found->second;
  }
  /// The number of a buffer that has a byte for each row of this one.
  int flagsOf(mlir::Value buffer);
  /// Has the runtime copy a field into the layout of `Machine::stridesFor`, and
  /// returns the copy with its number.
  std::pair<int, FieldCopyDecl> copyOf(tree::FieldOp field);
  const PackedWeight &packedFor(batch::ProductOp product);
  llvm::ArrayRef<PackedWeight> packedWeights() const { return packed; }
  /// As in `Program`.
  int64_t alikeLanes() const { return program.alikeLanes; }
  /// The number of the buffer that holds the results of a `tree.field` or a
  /// `tree.has`, for examples that are alike: see `GatherDecl`.
  int gatheredBy(mlir::Operation *op, int column);
  /// Lists a step for profiles, and returns its number.
  int64_t addStep(StepDecl step);
  /// Notes that some function needs this much scratch space.
  void needScratch(int64_t bytes);
  void needZeros(int64_t bytes);

  mlir::ModuleOp output; ///< Where functions go.

  Machine machine;

private:
  Arrangement arrange(batch::BufferOp buffer) const;

  llvm::DenseMap<std::pair<mlir::Type, int64_t>, int> rowLists;
  llvm::DenseMap<mlir::Value, int> flags;
  llvm::SmallVector<PackedWeight> packed;
};

} // namespace espalier::cpu

#endif
