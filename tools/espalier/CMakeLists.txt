add_executable(espalier espalier.cpp)
target_link_libraries(espalier PRIVATE EspalierCommands EspalierEmit)
add_dependencies(espalier espalier-runtime)
