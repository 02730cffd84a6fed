espalier_runtime_library(EspalierModel
  Image.cpp
  InstructionSet.cpp
  LINK EspalierSupport)
