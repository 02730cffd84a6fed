# Prelude.esp is compiled in, as a raw string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Library/Prelude.esp)
file(READ Library/Prelude.esp prelude)
file(CONFIGURE OUTPUT Prelude.inc CONTENT "R\"prelude(@prelude@)prelude\"\n" @ONLY)

espalier_compiler_library(EspalierFrontend
  Frontend.cpp
  Lower/BuiltIns.cpp
  Lower/Calls.cpp
  Lower/Constants.cpp
  Lower/Control.cpp
  Lower/Declarations.cpp
  Lower/Entries.cpp
  Lower/Expressions.cpp
  Lower/Frames.cpp
  Lower/Initialiser.cpp
  Lower/Match.cpp
  Lower/Nodes.cpp
  Lower/Reductions.cpp
  Lower/Types.cpp
  Sweeps/CallGraph.cpp
  Sweeps/SweepFormer.cpp
  Sweeps/Sweeps.cpp
  Syntax/Error.cpp
  Syntax/Lexer.cpp
  Syntax/ParseExpressions.cpp
  Syntax/Parser.cpp
  Syntax/SourceFacts.cpp
  Values/Arithmetic.cpp
  Values/Builder.cpp
  Values/Conversions.cpp
  Values/Products.cpp
  Values/Shapes.cpp
  Values/Value.cpp
  LINK EspalierTreeIR EspalierSupport)
target_include_directories(EspalierFrontend PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
