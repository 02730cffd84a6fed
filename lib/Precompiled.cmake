# Precompiles the upstream headers once, for all the compiler's libraries.

add_library(EspalierPrecompiled OBJECT Precompiled.cpp)
target_link_libraries(EspalierPrecompiled PRIVATE EspalierMLIR)
target_precompile_headers(EspalierPrecompiled PRIVATE Precompiled.h)
target_compile_options(EspalierPrecompiled PRIVATE
  $<$<CXX_COMPILER_ID:Clang>:-fpch-instantiate-templates>)
# Clang checks a system header against the precompiled one only when a file uses it. This file
# checks them all, which tools/setup.sh relies on.
set_source_files_properties(Precompiled.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Xclang=-fmodules-validate-system-headers>)
