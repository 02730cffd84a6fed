# Page.html is compiled in, as a raw string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Page.html)
file(READ Page.html page)
file(CONFIGURE OUTPUT Page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)

espalier_runtime_library(EspalierCommands
  Arguments.cpp
  Build.cpp
  Check.cpp
  Commands.cpp
  Console.cpp
  Devices.cpp
  Drawing.cpp
  Eval.cpp
  Executable.cpp
  Flags.cpp
  Grad.cpp
  Inspect.cpp
  Json.cpp
  ModelOptions.cpp
  Page.cpp
  Picture.cpp
  Plot.cpp
  Predict.cpp
  ProfileReport.cpp
  Svg.cpp
  Train.cpp
  TrainingLog.cpp
  Workbench.cpp
  LINK EspalierTraining)
target_include_directories(EspalierCommands PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# CLI11 runs once, and takes long to optimise.
set_source_files_properties(Arguments.cpp PROPERTIES
  COMPILE_DEFINITIONS ESPALIER_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O0)
