add_executable(espalier-opt espalier-opt.cpp)
target_link_libraries(espalier-opt PRIVATE EspalierCompiler)
