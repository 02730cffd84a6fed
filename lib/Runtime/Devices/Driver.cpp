// Loads a vendor's library, and words the errors that all devices have.

#include "Driver.h"

#include "espalier/Support/Error.h"

#include <dlfcn.h>
#include <unistd.h>

namespace espalier::devices {

[[noreturn]] static void failAfterFork() {
  throw Error("error: the device's driver was started before this process was "
              "forked, and cannot go on in it; use the device in the parent, "
              "or start the child afresh (in Python, by the method 'spawn')");
}

void Driver::requireOwn() const {
  if (isInherited())
    failAfterFork();
}

Library::Library(Target target, const char *file, const char *remedy)
    : file(file), remedy(remedy) {
  bool wasLoaded = dlopen(file, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    throw Error(std::string("error: there is no ") + titleOf(target) +
                " driver (" + dlerror() + "); " + remedy);
  refuseIfInherited(target, wasLoaded);
}

/// Each emitted library has its own runtime, and another may have started the
/// driver in a parent. The environment is all that they share. The handle tells
/// a forked child from a new program that inherited the variable.
void Library::refuseIfInherited(Target target, bool wasLoaded) const {
  std::string name = std::string("ESPALIER_STARTED_") + titleOf(target);
  std::string place = std::to_string(reinterpret_cast<uintptr_t>(handle)) + ":";
  std::string own = place + std::to_string(getpid());
  const char *earlier = getenv(name.c_str());
  if (wasLoaded && earlier && earlier != own &&
      std::string_view(earlier).starts_with(place))
    failAfterFork();
  setenv(name.c_str(), own.c_str(), /*replace=*/1);
}

void *Library::find(const char *symbol) const {
  if (void *address = dlsym(handle, symbol))
    return address;
  throw Error(std::string("error: ") + file + " is too old, as it lacks " +
              symbol + "; " + remedy);
}

const char *titleOf(Target target) {
  return target == Target::CUDA ? "CUDA" : "OpenCL";
}

void fail(const DeviceInfo &device, const std::string &cause) {
  throw Error(std::string("error: ") + titleOf(device.target) + " device " +
              std::to_string(device.number) + " (" + device.name +
              "): " + cause);
}

void failToAllocate(const DeviceInfo &device, int64_t bytes,
                    std::string_view purpose, const std::string &limit) {
  fail(device, "out of memory: cannot get " + megabytes(bytes) + " for " +
                   std::string(purpose) + ", as " + limit +
                   "; use a smaller batch or a smaller model");
}

std::string megabytes(int64_t bytes) {
  constexpr int64_t unit = 1 << 20;
  return std::to_string(bytes / unit + (bytes % unit != 0)) + " MB";
}

std::string appendix(std::string_view log) {
  log = log.substr(0, log.find('\0'));
  log = log.substr(0, log.find_last_not_of(" \n") + 1);
  return log.empty() ? "" : "\n" + std::string(log);
}

void LaunchLimits::check(const DeviceInfo &device, int64_t wantedWorkgroups,
                         int wantedSize) const {
  if (wantedWorkgroups < 0 || wantedWorkgroups > workgroups)
    fail(device, "cannot launch " + name + " with " +
                     std::to_string(wantedWorkgroups) +
                     " workgroups, as the limit is " +
                     std::to_string(workgroups) + "; use a smaller batch");
  if (wantedSize < 1 || wantedSize > workgroupSize)
    fail(device, "cannot launch " + name + " with workgroups of " +
                     std::to_string(wantedSize) + " threads, as its limit is " +
                     std::to_string(workgroupSize));
}

} // namespace espalier::devices
