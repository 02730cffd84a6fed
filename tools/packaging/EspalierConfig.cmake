# The CMake package, for find_package(Espalier). docs/deployment.md has an example.
#
#   Espalier::espalier  the tool
#   Espalier::library   the C API with the compiler behind it
#   Espalier::runtime   what an object from `--emit object` needs; link it as C++
#   espalier_add_model(NAME MODEL.esp [WEIGHTS FILE] [FLAGS FLAG...])
#                       a target NAME for libNAME.so and NAME.h

include(CMakeFindDependencyMacro)
find_dependency(Threads)

if(NOT TARGET Espalier::espalier)
  get_filename_component(_espalier "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
  add_executable(Espalier::espalier IMPORTED)
  set_target_properties(Espalier::espalier PROPERTIES
    IMPORTED_LOCATION "${_espalier}/bin/espalier")
  add_library(Espalier::library SHARED IMPORTED)
  set_target_properties(Espalier::library PROPERTIES
    IMPORTED_LOCATION "${_espalier}/lib/libespalier.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_espalier}/include")
  add_library(Espalier::runtime STATIC IMPORTED)
  set_target_properties(Espalier::runtime PROPERTIES
    IMPORTED_LOCATION "${_espalier}/lib/espalier/libespalier-runtime.a"
    IMPORTED_LINK_INTERFACE_LANGUAGES CXX
    INTERFACE_INCLUDE_DIRECTORIES "${_espalier}/include"
    INTERFACE_LINK_LIBRARIES "${_espalier}/lib/espalier/libz.a;Threads::Threads")
  unset(_espalier)
endif()

function(espalier_add_model name model)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" WEIGHTS FLAGS)
  if(ARG_UNPARSED_ARGUMENTS OR NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "expected espalier_add_model(NAME MODEL.esp [WEIGHTS FILE] "
      "[FLAGS FLAG...]), where NAME is a C identifier")
  endif()
  get_filename_component(model "${model}" ABSOLUTE)
  set(weights)
  if(ARG_WEIGHTS)
    get_filename_component(weights "${ARG_WEIGHTS}" ABSOLUTE)
    list(APPEND ARG_FLAGS --weights "${weights}")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.espalier")
  set(library "${folder}/lib${name}.so")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${library}" "${folder}/${name}.h"
    COMMAND Espalier::espalier build "${model}" --emit lib -o "${library}" ${ARG_FLAGS}
    DEPENDS Espalier::espalier "${model}" ${weights}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
  add_custom_target(${name}-build DEPENDS "${library}")
  add_library(${name} SHARED IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${library}"
    IMPORTED_SONAME "lib${name}.so"
    INTERFACE_INCLUDE_DIRECTORIES "${folder}")
  add_dependencies(${name} ${name}-build)
endfunction()
