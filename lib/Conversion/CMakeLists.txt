espalier_compiler_library(EspalierConversion
  BatchToCPU/BatchToCPU.cpp
  BatchToCPU/Code.cpp
  BatchToCPU/FrameCode.cpp
  BatchToCPU/Fusion.cpp
  BatchToCPU/Packing.cpp
  BatchToCPU/Products.cpp
  BatchToCPU/Ranges.cpp
  BatchToCPU/RowCode.cpp
  BatchToCPU/Structure.cpp
  BatchToCPU/TensorElements.cpp
  BatchToCPU/TensorLoops.cpp
  BatchToCPU/Tiles.cpp
  BatchToCPU/VectorMath.cpp
  BatchToCPU/Workspace.cpp
  TreeToBatch/TreeToBatch.cpp
  LINK EspalierBatch)
