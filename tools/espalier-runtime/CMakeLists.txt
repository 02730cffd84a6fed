# All that emitted binaries link, in the place where the tool looks for it.

set(runtime_dir ${PROJECT_BINARY_DIR}/lib/espalier)
add_library(espalier-runtime STATIC OpenImage.cpp)
foreach(part Support Model Data Runtime Training Session Report Commands Learners CAPI)
  target_sources(espalier-runtime PRIVATE $<TARGET_OBJECTS:Espalier${part}>)
endforeach()
# utf8proc's one object joins the archive, so that its users need not name it.
add_custom_command(OUTPUT utf8proc.o
  COMMAND ${CMAKE_AR} p ${ESPALIER_UTF8PROC} > utf8proc.o
  DEPENDS ${ESPALIER_UTF8PROC})
target_sources(espalier-runtime PRIVATE utf8proc.o)
set_target_properties(espalier-runtime PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${runtime_dir})
configure_file(${ESPALIER_ZLIB} ${runtime_dir}/libz.a COPYONLY)
foreach(header espalier.h learn.h)
  configure_file(${PROJECT_SOURCE_DIR}/include/espalier/${header}
    ${runtime_dir}/${header} COPYONLY)
endforeach()
