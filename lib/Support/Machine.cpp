// Finds the cores and the memory that this process may use.

#include "espalier/Support/Machine.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <new>
#include <sstream>
#include <thread>
#include <vector>

#include <sched.h>
#include <unistd.h>

namespace espalier {
namespace fs = std::filesystem;
namespace {

/// `claimMemory` asks the system once for each so many bytes.
constexpr uint64_t claimStep = 4 << 20;

std::vector<std::string> split(const std::string &text, char separator) {
  std::vector<std::string> pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream, piece, separator);)
    pieces.push_back(piece);
  return pieces;
}

/// `mountinfo` writes a space or a backslash in a path as three octal digits.
std::string unescape(std::string path) {
  for (size_t at = 0; at + 3 < path.size(); ++at)
    if (path[at] == '\\')
      path.replace(
          at, 4, 1,
          char(std::strtol(path.substr(at + 1, 3).c_str(), nullptr, 8)));
  return path;
}

/// The folders of the process's group and of its ancestors, as far as they are
/// mounted. The hierarchy of version 2 is the one with an empty `controller`.
std::vector<fs::path> foldersOf(const std::string &root,
                                const std::string &controller) {
  auto controls = [&](const std::string &list) {
    return std::ranges::count(split(list, ','), controller) > 0;
  };
  // A line is `id:controllers:path`.
  fs::path group;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, list, path; std::getline(groups, id, ':') &&
                                   std::getline(groups, list, ':') &&
                                   std::getline(groups, path);)
    if (list == controller || controls(list))
      group = path;

  // A line is `id parent device top point ... - type source options`. In a
  // container, `top` is the container's own group rather than `/`.
  std::vector<fs::path> folders;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::vector<std::string> fields = split(line, ' ');
    auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 4 ||
        !(controller.empty() ? dash[1] == "cgroup2"
                             : dash[1] == "cgroup" && controls(dash[3])))
      continue;
    fs::path below = group.lexically_relative(unescape(fields[3]));
    if (below.empty() || *below.begin() == "..")
      continue;
    folders.emplace_back(root + unescape(fields[4]));
    for (const fs::path &name : below)
      folders.push_back(folders.back() / name);
  }
  return folders;
}

/// The number at the start of a file; not positive for "max", -1 or no file.
int64_t numberIn(const fs::path &file) {
  int64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

} // namespace

GroupLimits readGroupLimits(const std::string &root) {
  GroupLimits limits;
  auto limitCores = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0)
      limits.cores = std::min(limits.cores, (quota - 1) / period + 1);
  };
  auto limitBytes = [&](int64_t bytes) {
    if (bytes > 0)
      limits.bytes = std::min(limits.bytes, bytes);
  };
  for (const fs::path &folder : foldersOf(root, "")) {
    int64_t quota = 0, period = 0;
    std::ifstream(folder / "cpu.max") >> quota >> period;
    limitCores(quota, period);
    limitBytes(numberIn(folder / "memory.max"));
  }
  for (const fs::path &folder : foldersOf(root, "cpu"))
    limitCores(numberIn(folder / "cpu.cfs_quota_us"),
               numberIn(folder / "cpu.cfs_period_us"));
  for (const fs::path &folder : foldersOf(root, "memory")) {
    limitBytes(numberIn(folder / "memory.limit_in_bytes"));
    // This figure also covers the ancestors that a container hides.
    std::ifstream statistics(folder / "memory.stat");
    int64_t value = 0;
    for (std::string name; statistics >> name >> value;)
      if (name == "hierarchical_memory_limit")
        limitBytes(value);
  }
  return limits;
}

int availableCores() {
  int64_t cores = std::thread::hardware_concurrency();
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    cores = CPU_COUNT(&allowed);
  return int(std::clamp<int64_t>(cores, 1, readGroupLimits().cores));
}

uint64_t memoryLimit() {
  // A static's initialiser would hold a lock, which a fork could leave held.
  static std::atomic<uint64_t> limit;
  if (limit == 0)
    limit = std::min<uint64_t>(uint64_t(sysconf(_SC_PHYS_PAGES)) *
                                   sysconf(_SC_PAGESIZE),
                               readGroupLimits().bytes);
  return limit;
}

bool hasRoomFor(uint64_t bytes) {
  // Pages of files, such as LLVM's code, can be dropped and so do not count.
  uint64_t mapped = 0, resident = 0, ofFiles = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> ofFiles;
  uint64_t limit = memoryLimit(),
           used = (resident - ofFiles) * sysconf(_SC_PAGESIZE);
  // The margin is for page tables, and for what is touched between two checks.
  uint64_t margin = 2 * claimStep + limit / 32;
  return bytes <= limit && used + margin <= limit - bytes;
}

void claimMemory(uint64_t bytes) {
  thread_local uint64_t unchecked = 0;
  unchecked += std::min(bytes, claimStep);
  if (unchecked < claimStep)
    return;
  unchecked = 0;
  if (!hasRoomFor(bytes))
    throw std::bad_alloc();
}

} // namespace espalier
