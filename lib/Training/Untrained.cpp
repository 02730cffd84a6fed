// Compares the parameters with the checksums of their initial values.

#include "espalier/Training/Untrained.h"

#include "espalier/Support/Checksum.h"

namespace espalier {

uint64_t Untrained::sumOf(int p) const {
  const Reals &values = parameters.values(p);
  return uint64_t(1) + Checksum().add(values.at(), values.bytes()).value;
}

void Untrained::markAll() {
  for (int p = 0; p < parameters.size(); ++p)
    sums[p] = counts(parameters.schema().parameters[p]) ? sumOf(p) : 0;
  compared = parameters.version();
}

void Untrained::alsoRecognise(const Untrained &other) {
  otherSums.assign(other.sums.begin(), other.sums.end());
}

void Untrained::copy(int p, const Untrained &other) {
  sums[p] = other.sums[p].load();
  otherSums[p] = other.otherSums[p];
}

void Untrained::clear() {
  for (std::atomic<uint64_t> &sum : sums)
    sum = 0;
}

std::vector<std::string> Untrained::names() const {
  bool stale = compared != parameters.version();
  std::vector<std::string> found;
  for (int p = 0; p < parameters.size(); ++p) {
    if (uint64_t known = sums[p]; stale && known != 0) {
      uint64_t sum = sumOf(p);
      sums[p] = sum == known || sum == otherSums[p] ? sum : 0;
    }
    if (sums[p] != 0)
      found.push_back(parameters.schema().parameters[p].name);
  }
  compared = parameters.version();
  return found;
}

} // namespace espalier
