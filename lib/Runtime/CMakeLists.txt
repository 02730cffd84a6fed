espalier_runtime_library(EspalierRuntime
  Context.cpp
  Denormals.cpp
  Executor.cpp
  Memory.cpp
  Parameters.cpp
  Scheduler.cpp
  ThreadPool.cpp
  LINK Threads::Threads)
