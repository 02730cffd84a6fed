espalier_compiler_library(EspalierTreeIR
  Expr.cpp
  Tree/Functions/Functions.cpp
  Tree/Functions/Polynomials.cpp
  Tree/IR/DeclarationOps.cpp
  Tree/IR/Describe.cpp
  Tree/IR/Keyed.cpp
  Tree/IR/ProgramOps.cpp
  Tree/IR/Queries.cpp
  Tree/IR/RowOps.cpp
  Tree/IR/TensorBuilders.cpp
  Tree/IR/TensorOps.cpp
  Tree/IR/TreeDialect.cpp)

espalier_compiler_library(EspalierTreeTransforms
  Tree/Transforms/ApplyRequest.cpp
  Tree/Transforms/Dependence.cpp
  Tree/Transforms/DeriveWeights.cpp
  Tree/Transforms/ExpandLosses.cpp
  Tree/Transforms/ExposeWeights.cpp
  Tree/Transforms/FactorLogSums.cpp
  Tree/Transforms/HoistProducts.cpp
  Tree/Transforms/HoistReductions.cpp
  Tree/Transforms/HoldStopped.cpp
  Tree/Transforms/InlineMaps.cpp
  Tree/Transforms/InlineWeights.cpp
  Tree/Transforms/LabelProbes.cpp
  Tree/Transforms/MarkUndefined.cpp
  Tree/Transforms/MergeCases.cpp
  Tree/Transforms/Prune.cpp
  Tree/Transforms/ShareRows.cpp
  Tree/Transforms/SkipEmptySums.cpp
  Tree/Transforms/Slice.cpp
  Tree/Transforms/Specialize.cpp
  Tree/Transforms/UnrollPairs.cpp
  LINK EspalierTreeIR)

espalier_compiler_library(EspalierBatch
  Batch/Analysis/Collisions.cpp
  Batch/IR/BatchDialect.cpp
  Batch/Transforms/DeferWeightGradients.cpp
  Batch/Transforms/ExportProbes.cpp
  Batch/Transforms/GradientSlots.cpp
  Batch/Transforms/MatrixSteps.cpp
  Batch/Transforms/SegmentSums.cpp
  Batch/Transforms/SplitProducts.cpp
  Batch/Transforms/TraceFaults.cpp
  LINK EspalierTreeIR)
