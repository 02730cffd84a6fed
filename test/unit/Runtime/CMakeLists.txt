espalier_unit_test(RuntimeTests FieldCopyTest.cpp RuntimeTest.cpp
  LINK EspalierRuntime)
