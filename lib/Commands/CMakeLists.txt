espalier_runtime_library(EspalierCommands
  Arguments.cpp
  Build.cpp
  Check.cpp
  Commands.cpp
  Console.cpp
  Eval.cpp
  Flags.cpp
  Grad.cpp
  Json.cpp
  Plot.cpp
  Predict.cpp
  ProfileReport.cpp
  Train.cpp
  TrainingLog.cpp
  Workbench.cpp
  LINK EspalierTraining)

# CLI11 runs once, and takes long to optimise.
set_source_files_properties(Arguments.cpp PROPERTIES
  COMPILE_DEFINITIONS ESPALIER_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O0)
