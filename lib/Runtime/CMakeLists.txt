espalier_runtime_library(EspalierRuntime
  Context.cpp
  Denormals.cpp
  Executor.cpp
  Image.cpp
  InstructionSet.cpp
  Memory.cpp
  Parameters.cpp
  Profile.cpp
  Scheduler.cpp
  ThreadPool.cpp
  LINK Threads::Threads)
