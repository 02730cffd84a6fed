espalier_unit_test(DataTests FilesTest.cpp ReadTest.cpp LINK EspalierData)
