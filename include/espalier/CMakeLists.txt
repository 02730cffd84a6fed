# Runs TableGen over the dialects, interfaces and passes.

add_custom_target(espalier-headers)

# espalier_tablegen(FILE.td OUTPUT "FLAGS" [OUTPUT "FLAGS"...])
function(espalier_tablegen source)
  get_filename_component(folder ${source} DIRECTORY)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  while(ARGN)
    list(POP_FRONT ARGN name flags)
    separate_arguments(flags)
    add_custom_command(
      OUTPUT ${folder}/${name}
      COMMAND mlir-tblgen ${flags} ${includes} -I${PROJECT_SOURCE_DIR}/include
              ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed
              -o ${folder}/${name} -d ${folder}/${name}.d
      DEPENDS ${source}
      DEPFILE ${folder}/${name}.d
      COMMENT "Generating ${name}")
    list(APPEND outputs ${folder}/${name})
  endwhile()
  string(MAKE_C_IDENTIFIER "tablegen_${source}" target)
  add_custom_target(${target} DEPENDS ${outputs})
  add_dependencies(espalier-headers ${target})
endfunction()

espalier_tablegen(Dialect/Tree/IR/TreeBase.td
  TreeDialect.h.inc "-gen-dialect-decls -dialect=tree"
  TreeDialect.cpp.inc "-gen-dialect-defs -dialect=tree"
  TreeEnums.h.inc "-gen-enum-decls"
  TreeEnums.cpp.inc "-gen-enum-defs"
  TreeTypes.h.inc "-gen-typedef-decls -typedefs-dialect=tree"
  TreeTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=tree"
  TreeAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=tree"
  TreeAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=tree")
espalier_tablegen(Dialect/Tree/IR/Interfaces.td
  Interfaces.h.inc "-gen-op-interface-decls"
  Interfaces.cpp.inc "-gen-op-interface-defs")
espalier_tablegen(Dialect/Tree/IR/TreeOps.td
  TreeOps.h.inc "-gen-op-decls"
  TreeOps.cpp.inc "-gen-op-defs")
espalier_tablegen(Autodiff/Differentiable.td
  Differentiable.h.inc "-gen-op-interface-decls"
  Differentiable.cpp.inc "-gen-op-interface-defs")
espalier_tablegen(Autodiff/Passes.td
  Passes.h.inc "-gen-pass-decls -name Autodiff")
espalier_tablegen(Dialect/Tree/Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name Tree")
espalier_tablegen(Dialect/Batch/IR/BatchOps.td
  BatchDialect.h.inc "-gen-dialect-decls -dialect=batch"
  BatchDialect.cpp.inc "-gen-dialect-defs -dialect=batch"
  BatchTypes.h.inc "-gen-typedef-decls -typedefs-dialect=batch"
  BatchTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=batch"
  BatchOps.h.inc "-gen-op-decls"
  BatchOps.cpp.inc "-gen-op-defs")
espalier_tablegen(Dialect/Batch/IR/BatchEnums.td
  BatchEnums.h.inc "-gen-enum-decls"
  BatchEnums.cpp.inc "-gen-enum-defs")
espalier_tablegen(Dialect/Batch/Transforms/Passes.td
  Passes.h.inc "-gen-pass-decls -name Batch")
espalier_tablegen(Conversion/Passes.td
  Passes.h.inc "-gen-pass-decls -name Conversion")
