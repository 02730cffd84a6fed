# The toolchain of a build by pip: that of the default preset, unless CMAKE_CXX_COMPILER names
# another. CXX cannot decide, since scikit-build-core sets it to the compiler that built Python.

if(NOT DEFINED CMAKE_CXX_COMPILER)
  find_program(ESPALIER_CLANG clang++-22)
  if(NOT ESPALIER_CLANG OR NOT EXISTS /usr/lib/llvm-22/lib/cmake/mlir)
    message(FATAL_ERROR "Building Espalier needs clang, LLVM and MLIR 22. On Debian 12, run:\n"
      "  apt-get install clang-22 lld-22 llvm-22-dev libmlir-22-dev mlir-22-tools "
      "libcli11-dev libfmt-dev libutf8proc-dev rapidjson-dev zlib1g-dev\n"
      "Elsewhere, install their equals, and define CMAKE_CXX_COMPILER and CMAKE_PREFIX_PATH "
      "in CMAKE_ARGS.")
  endif()
  set(CMAKE_C_COMPILER clang-22)
  set(CMAKE_CXX_COMPILER clang++-22)
  set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld-22)
  set(CMAKE_SHARED_LINKER_FLAGS_INIT -fuse-ld=lld-22)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "")
