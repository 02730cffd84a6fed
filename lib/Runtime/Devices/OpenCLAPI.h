// The part of OpenCL 2.1 that the runtime calls. It is declared here so that a
// build needs no headers; a test holds each line to Khronos's.

#ifndef ESPALIER_LIB_RUNTIME_DEVICES_OPENCLAPI_H
#define ESPALIER_LIB_RUNTIME_DEVICES_OPENCLAPI_H

#include <cstddef>
#include <cstdint>
#include <type_traits>

// X(our name, Khronos's name, value, meaning)
#define ESPALIER_OPENCL_STATUSES(X)                                            \
  X(success, CL_SUCCESS, 0, "no error")                                        \
  X(deviceNotFound, CL_DEVICE_NOT_FOUND, -1, "there is no such device")        \
  X(deviceBusy, CL_DEVICE_NOT_AVAILABLE, -2, "the device is not available")    \
  X(noCompiler, CL_COMPILER_NOT_AVAILABLE, -3, "the driver has no compiler")   \
  X(noMemory, CL_MEM_OBJECT_ALLOCATION_FAILURE, -4, "out of device memory")    \
  X(noResources, CL_OUT_OF_RESOURCES, -5, "the device is out of resources")    \
  X(noHostMemory, CL_OUT_OF_HOST_MEMORY, -6, "out of host memory")             \
  X(buildFailure, CL_BUILD_PROGRAM_FAILURE, -11, "the code does not compile")  \
  X(badValue, CL_INVALID_VALUE, -30, "an argument is not valid")               \
  X(badQueue, CL_INVALID_COMMAND_QUEUE, -36, "the queue is no longer valid")   \
  X(badKernelName, CL_INVALID_KERNEL_NAME, -46, "there is no such kernel")     \
  X(badArguments, CL_INVALID_KERNEL_ARGS, -52, "it takes other arguments")     \
  X(badWorkgroup, CL_INVALID_WORK_GROUP_SIZE, -54,                             \
    "it needs workgroups of another size")                                     \
  X(badOperation, CL_INVALID_OPERATION, -59, "the device cannot do that")      \
  X(noPlatform, CL_PLATFORM_NOT_FOUND_KHR, -1001, "no driver is installed")

// X(our name, Khronos's name, value)
#define ESPALIER_OPENCL_CONSTANTS(X)                                           \
  X(anyDevice, CL_DEVICE_TYPE_ALL, 0xFFFFFFFF)                                 \
  X(computeUnits, CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002)                         \
  X(mostThreads, CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                        \
  X(addressBits, CL_DEVICE_ADDRESS_BITS, 0x100D)                               \
  X(mostAllocation, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                      \
  X(f32Abilities, CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)                          \
  X(memorySize, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)                             \
  X(available, CL_DEVICE_AVAILABLE, 0x1027)                                    \
  X(deviceName, CL_DEVICE_NAME, 0x102B)                                        \
  X(f64Abilities, CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)                          \
  X(svmAbilities, CL_DEVICE_SVM_CAPABILITIES, 0x1053)                          \
  X(languages, CL_DEVICE_IL_VERSION, 0x105B)                                   \
  X(roundsCorrectly, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 0x80)                \
  X(coarseGrained, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, 1)                       \
  X(contextPlatform, CL_CONTEXT_PLATFORM, 0x1084)                              \
  X(readWrite, CL_MEM_READ_WRITE, 1)                                           \
  X(buildLog, CL_PROGRAM_BUILD_LOG, 0x1183)                                    \
  X(kernelThreads, CL_KERNEL_WORK_GROUP_SIZE, 0x11B0)                          \
  X(reachableMemory, CL_KERNEL_EXEC_INFO_SVM_PTRS, 0x11B6)                     \
  X(eventStatus, CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11D3)                    \
  X(complete, CL_COMPLETE, 0)                                                  \
  X(nonBlocking, CL_NON_BLOCKING, 0)

// X(name, result, parameters...)
#define ESPALIER_OPENCL_FUNCTIONS(X)                                           \
  X(clGetPlatformIDs, Status, uint32_t, Platform **, uint32_t *)               \
  X(clGetDeviceIDs, Status, Platform *, uint64_t, uint32_t, DeviceId **,       \
    uint32_t *)                                                                \
  X(clGetDeviceInfo, Status, DeviceId *, uint32_t, size_t, void *, size_t *)   \
  X(clCreateContext, Context *, const intptr_t *, uint32_t, DeviceId *const *, \
    void (*)(const char *, const void *, size_t, void *), void *, Status *)    \
  X(clReleaseContext, Status, Context *)                                       \
  X(clCreateCommandQueueWithProperties, Queue *, Context *, DeviceId *,        \
    const uint64_t *, Status *)                                                \
  X(clFlush, Status, Queue *)                                                  \
  X(clFinish, Status, Queue *)                                                 \
  X(clGetEventInfo, Status, Event *, uint32_t, size_t, void *, size_t *)       \
  X(clReleaseEvent, Status, Event *)                                           \
  X(clSVMAlloc, void *, Context *, uint64_t, size_t, uint32_t)                 \
  X(clSVMFree, void, Context *, void *)                                        \
  X(clEnqueueSVMMemcpy, Status, Queue *, uint32_t, void *, const void *,       \
    size_t, uint32_t, Event *const *, Event **)                                \
  X(clEnqueueSVMMemFill, Status, Queue *, void *, const void *, size_t,        \
    size_t, uint32_t, Event *const *, Event **)                                \
  X(clCreateProgramWithIL, Program *, Context *, const void *, size_t,         \
    Status *)                                                                  \
  X(clBuildProgram, Status, Program *, uint32_t, DeviceId *const *,            \
    const char *, void (*)(Program *, void *), void *)                         \
  X(clGetProgramBuildInfo, Status, Program *, DeviceId *, uint32_t, size_t,    \
    void *, size_t *)                                                          \
  X(clReleaseProgram, Status, Program *)                                       \
  X(clCreateKernel, Kernel *, Program *, const char *, Status *)               \
  X(clGetKernelWorkGroupInfo, Status, Kernel *, DeviceId *, uint32_t, size_t,  \
    void *, size_t *)                                                          \
  X(clSetKernelArgSVMPointer, Status, Kernel *, uint32_t, const void *)        \
  X(clSetKernelExecInfo, Status, Kernel *, uint32_t, size_t, const void *)     \
  X(clEnqueueNDRangeKernel, Status, Queue *, Kernel *, uint32_t,               \
    const size_t *, const size_t *, const size_t *, uint32_t, Event *const *,  \
    Event **)                                                                  \
  X(clReleaseKernel, Status, Kernel *)

namespace espalier::opencl {

using Status = int32_t;
struct Platform;
struct DeviceId;
struct Context;
struct Queue;
struct Event;
struct Program;
struct Kernel;

#define ESPALIER_DECLARE(name, official, value, meaning)                       \
  inline constexpr Status name = value;
ESPALIER_OPENCL_STATUSES(ESPALIER_DECLARE)
#undef ESPALIER_DECLARE

#define ESPALIER_DECLARE(name, official, value)                                \
  inline constexpr uint32_t name = value;
ESPALIER_OPENCL_CONSTANTS(ESPALIER_DECLARE)
#undef ESPALIER_DECLARE

struct API {
#define ESPALIER_DECLARE(name, Result, ...)                                    \
  std::add_pointer_t<Result(__VA_ARGS__)> name;
  ESPALIER_OPENCL_FUNCTIONS(ESPALIER_DECLARE)
#undef ESPALIER_DECLARE
};

} // namespace espalier::opencl

#endif
