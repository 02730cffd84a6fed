espalier_runtime_library(EspalierLearners
  Basic.cpp
  Boundary.cpp
  Composite.cpp
  Differentiable.cpp
  Learner.cpp
  LINK EspalierData)
