// The cores and the memory that this process may use.

#ifndef ESPALIER_SUPPORT_MACHINE_H
#define ESPALIER_SUPPORT_MACHINE_H

#include <cstdint>
#include <string>

namespace espalier {

/// The tightest limits of the process's control groups and their ancestors.
struct GroupLimits {
  int64_t cores = INT64_MAX; ///< The quota of processor time, rounded up.
  int64_t bytes = INT64_MAX;
};

/// Reads control groups of versions 1 and 2. `root` goes before every path.
GroupLimits readGroupLimits(const std::string &root = "");

/// The cores that this process may use, given its affinity and its quota.
int availableCores();

/// The bytes of the machine's memory, or the control groups' limit if less.
uint64_t memoryLimit();

/// Whether the process can touch `bytes` more and stay within `memoryLimit`.
/// The system grants more than it has, and kills a process that touches it.
bool hasRoomFor(uint64_t bytes);

/// To be called before `bytes` more are touched. Throws std::bad_alloc if there
/// is no room. Small amounts are added up, so a call is cheap.
void claimMemory(uint64_t bytes);

} // namespace espalier

#endif
