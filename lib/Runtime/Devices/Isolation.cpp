// Finds the OpenCL drivers as the loaders do, and loads them apart.

#include "Isolation.h"

#include "espalier/Support/Error.h"

#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <gnu/lib-names.h>
#include <sstream>
#include <vector>

namespace fs = std::filesystem;

namespace espalier::devices {
namespace {

std::string variable(const char *name, const std::string &otherwise = "") {
  const char *value = secure_getenv(name);
  return value && *value ? value : otherwise;
}

/// An .icd file is one line, which names a library.
std::string libraryIn(const fs::path &file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

/// By the rules of ocl-icd and of Khronos's loader.
std::vector<std::string> installedDrivers() {
  std::vector<std::string> libraries;
  std::istringstream named(variable("OCL_ICD_FILENAMES"));
  for (std::string library; std::getline(named, library, ':');)
    libraries.push_back(library);

  fs::path usual = variable("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors");
  fs::path chosen = variable("OCL_ICD_VENDORS", usual);
  std::error_code ignored;
  if (fs::is_directory(chosen, ignored)) {
    for (const fs::path &file : fs::directory_iterator(chosen, ignored))
      if (file.extension() == ".icd")
        libraries.push_back(libraryIn(file));
  } else if (chosen.extension() == ".icd") {
    bool inUsual =
        !chosen.has_parent_path() && fs::exists(usual / chosen, ignored);
    libraries.push_back(libraryIn(inUsual ? usual / chosen : chosen));
  } else {
    libraries.push_back(chosen);
  }
  std::erase(libraries, "");
  return libraries;
}

void *llvmOf(void *library) { return dlsym(library, "LLVMContextCreate"); }

/// As by a sanitiser or LD_PRELOAD. A library that prefers its own symbols
/// would then give one allocator's memory to the other.
bool mallocIsReplaced() {
  void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
  return !libc || dlsym(libc, "malloc") != dlsym(RTLD_DEFAULT, "malloc");
}

} // namespace

void loadOpenCLDriversApart() {
  // Not RTLD_DEFAULT, which also sees what this library has privately.
  void *ours = llvmOf(dlopen(nullptr, RTLD_LAZY));
  if (!ours)
    return;
  int binding = mallocIsReplaced() ? 0 : RTLD_DEEPBIND;
  for (const std::string &library : installedDrivers()) {
    void *driver = dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL | binding);
    void *theirs = driver ? llvmOf(driver) : nullptr;
    if (!binding && theirs && theirs != ours)
      throw Error("error: the OpenCL driver " + library +
                  " has an LLVM of its own, which cannot be kept apart from "
                  "the compiler's while malloc is replaced; unset LD_PRELOAD, "
                  "or run what 'espalier build' makes");
  }
}

KeepSignalHandlers::KeepSignalHandlers() {
  for (size_t i = 0; i < signals.size(); ++i)
    sigaction(signals[i], nullptr, &saved[i]);
}

KeepSignalHandlers::~KeepSignalHandlers() {
  for (size_t i = 0; i < signals.size(); ++i)
    sigaction(signals[i], &saved[i], nullptr);
}

} // namespace espalier::devices
