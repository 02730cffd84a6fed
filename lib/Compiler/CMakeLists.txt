espalier_compiler_library(EspalierCompiler
  Compiler.cpp
  Loader.cpp
  Pipeline.cpp
  Processor.cpp
  Registration.cpp
  Request.cpp
  Source.cpp
  LINK EspalierAutodiff EspalierConversion EspalierFrontend
       EspalierTreeTransforms)
