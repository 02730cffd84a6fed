espalier_compiler_library(EspalierAutodiff
  Activity.cpp
  Adjoint.cpp
  ArithRules.cpp
  Differentiable.cpp
  DropReached.cpp
  MathRules.cpp
  ProductRule.cpp
  Pullback.cpp
  SaveValues.cpp
  Shares.cpp
  TreeRules.cpp
  LINK EspalierTreeIR)
