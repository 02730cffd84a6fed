espalier_compiler_library(EspalierCompiler
  Accelerator.cpp
  Apart.cpp
  Backend.cpp
  Cache.cpp
  Compiler.cpp
  Loader.cpp
  Lowering.cpp
  Pipeline.cpp
  ProbeColumns.cpp
  Processor.cpp
  Registration.cpp
  Request.cpp
  Source.cpp
  TraceFaults.cpp
  LINK EspalierAutodiff EspalierConversion EspalierFrontend
       EspalierTreeTransforms EspalierData EspalierRuntime)
# The cache tells builds of the compiler apart by it.
target_link_options(EspalierCompiler INTERFACE LINKER:--build-id)

add_subdirectory(Emit)
