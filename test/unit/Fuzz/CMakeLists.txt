espalier_unit_test(FuzzTests ReplayTest.cpp ../../Fuzz/Data.cpp ../../Fuzz/Model.cpp
  LINK EspalierFrontend EspalierTraining)
target_compile_definitions(FuzzTests PRIVATE
  ESPALIER_FUZZ_INPUTS="${PROJECT_SOURCE_DIR}/test/Fuzz/Inputs")
