# zlib is linked statically, since this library goes into emitted executables.
find_library(ESPALIER_ZLIB libz.a REQUIRED)

espalier_runtime_library(EspalierData
  Attachments.cpp
  Binder.cpp
  Brackets.cpp
  Conllu.cpp
  Dialects.cpp
  Files.cpp
  Folders.cpp
  Formats.cpp
  Gzip.cpp
  Heads.cpp
  Json.cpp
  Matcher.cpp
  Newick.cpp
  Numbers.cpp
  Parents.cpp
  Pools.cpp
  Read.cpp
  Record.cpp
  Reshape.cpp
  Rows.cpp
  Safetensors.cpp
  Source.cpp
  Strings.cpp
  Summary.cpp
  Table.cpp
  Text.cpp
  TextIndex.cpp
  Vectors.cpp
  Vocabulary.cpp
  Words.cpp
  LINK ${ESPALIER_ZLIB})
