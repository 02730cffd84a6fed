espalier_runtime_library(EspalierRuntime
  Context.cpp
  Denormals.cpp
  Devices/Cuda.cpp
  Devices/Devices.cpp
  Devices/Driver.cpp
  Devices/Isolation.cpp
  Devices/OpenCL.cpp
  Executor.cpp
  Image.cpp
  InstructionSet.cpp
  Memory.cpp
  Parameters.cpp
  Profile.cpp
  Scheduler.cpp
  ThreadPool.cpp
  LINK Threads::Threads ${CMAKE_DL_LIBS})
