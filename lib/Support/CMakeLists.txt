# These two are linked statically, since they go into emitted executables.
find_library(ESPALIER_ZLIB libz.a REQUIRED)
find_library(ESPALIER_UTF8PROC libutf8proc.a REQUIRED)

espalier_runtime_library(EspalierSupport
  Checksum.cpp
  Diagnostic.cpp
  Encoding.cpp
  Files.cpp
  Gzip.cpp
  JsonWriter.cpp
  Machine.cpp
  Prefault.cpp
  Text.cpp
  Unicode.cpp
  LINK ${ESPALIER_ZLIB} ${ESPALIER_UTF8PROC})
