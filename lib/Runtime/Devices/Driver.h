// What the CUDA and OpenCL devices share, and what each of them provides.

#ifndef ESPALIER_LIB_RUNTIME_DEVICES_DRIVER_H
#define ESPALIER_LIB_RUNTIME_DEVICES_DRIVER_H

#include "espalier/Runtime/Device.h"
#include "espalier/Runtime/Fork.h"

namespace espalier::devices {

/// A vendor's library, once it has started.
class Driver {
public:
  virtual ~Driver() = default;
  /// `device` is one of `devices`, and has no obstacle.
  virtual std::unique_ptr<Device> open(const DeviceInfo &device) = 0;

  /// Whether it was started before a fork. Its threads and its link to the
  /// device stayed with the parent, so any call to it might never return.
  bool isInherited() const { return process != forkCount(); }
  /// Throws `Error` if so.
  void requireOwn() const;

  std::vector<DeviceInfo> devices;

private:
  int process = forkCount();
};

/// These throw `Error`.
std::unique_ptr<Driver> startCuda();
std::unique_ptr<Driver> startOpenCL();

/// A shared library, which is never unloaded: drivers leave threads behind.
class Library {
public:
  /// `remedy` says what to install, should it be missing or too old.
  Library(Target target, const char *file, const char *remedy);

  template <typename Function>
  void bind(Function *&function, const char *symbol) const {
    function = reinterpret_cast<Function *>(find(symbol));
  }

private:
  void refuseIfInherited(Target target, bool wasLoaded) const;
  void *find(const char *symbol) const;

  const char *file, *remedy;
  void *handle = nullptr;
};

/// "CUDA", "OpenCL".
const char *titleOf(Target target);

/// Throws an `Error` that names the device.
[[noreturn]] void fail(const DeviceInfo &device, const std::string &cause);
[[noreturn]] void failToAllocate(const DeviceInfo &device, int64_t bytes,
                                 std::string_view purpose,
                                 const std::string &limit);
/// "3 MB", rounded up.
std::string megabytes(int64_t bytes);
/// A compiler's log, as the end of a message.
std::string appendix(std::string_view log);

/// A kernel's name, and the largest launch that the device allows it.
struct LaunchLimits {
  std::string name;
  int64_t workgroups = 0, workgroupSize = 0;

  void check(const DeviceInfo &device, int64_t wantedWorkgroups,
             int wantedSize) const;
};

} // namespace espalier::devices

#endif
