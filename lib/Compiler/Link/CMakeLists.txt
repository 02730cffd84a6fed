espalier_compiler_library(EspalierEmit
  Emit.cpp
  ImageCode.cpp
  Toolchain.cpp
  LINK EspalierCompiler)
target_include_directories(EspalierEmit PRIVATE ..)
