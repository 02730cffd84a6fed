espalier_unit_test(
    DataTests FilesTest.cpp FoldersTest.cpp ReadTest.cpp LINK EspalierData)
