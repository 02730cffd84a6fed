espalier_compiler_library(EspalierCompiler
  Cache.cpp
  Compiler.cpp
  Lowering.cpp
  ParsedModel.cpp
  Pipeline.cpp
  Registration.cpp
  Request.cpp
  Target/Accelerator.cpp
  Target/Backend.cpp
  Target/Loader.cpp
  Target/LowerKernels.cpp
  Target/Processor.cpp
  Target/RunInSubprocess.cpp
  LINK EspalierAutodiff EspalierConversion EspalierFrontend
       EspalierTreeTransforms EspalierModel)
target_include_directories(EspalierCompiler PRIVATE .)
# The cache tells builds of the compiler apart by it.
target_link_options(EspalierCompiler INTERFACE LINKER:--build-id)

add_subdirectory(Link)
