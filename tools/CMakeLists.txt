add_subdirectory(espalier)
add_subdirectory(espalier-opt)
