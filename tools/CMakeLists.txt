add_subdirectory(espalier)
add_subdirectory(espalier-opt)
add_subdirectory(espalier-runtime)
