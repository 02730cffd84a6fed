espalier_compiler_library(EspalierTreeIR
  Tree/IR/DeclarationOps.cpp
  Tree/IR/Describe.cpp
  Tree/IR/Model.cpp
  Tree/IR/ProgramOps.cpp
  Tree/IR/RowOps.cpp
  Tree/IR/TensorOps.cpp
  Tree/IR/TreeDialect.cpp)
