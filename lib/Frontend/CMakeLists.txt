# Prelude.esp is compiled in, as a raw string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Prelude.esp)
file(READ Prelude.esp prelude)
file(CONFIGURE OUTPUT Prelude.inc CONTENT "R\"prelude(@prelude@)prelude\"\n" @ONLY)

espalier_compiler_library(EspalierFrontend
  Arithmetic.cpp
  Builder.cpp
  BuiltIns.cpp
  CallGraph.cpp
  Calls.cpp
  Constants.cpp
  Control.cpp
  Declarations.cpp
  Entries.cpp
  Error.cpp
  Expressions.cpp
  Frames.cpp
  Frontend.cpp
  Initialiser.cpp
  Lexer.cpp
  Match.cpp
  Nodes.cpp
  ParseExpressions.cpp
  Parser.cpp
  Products.cpp
  Reductions.cpp
  Shapes.cpp
  SourceFacts.cpp
  Sweeps.cpp
  Types.cpp
  Value.cpp
  LINK EspalierTreeIR)
target_include_directories(EspalierFrontend PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
