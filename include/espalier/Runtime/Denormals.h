// Flushes denormals to zero within a scope. A decaying adjoint or moment
// reaches them sooner or later, and they are many times slower.

#ifndef ESPALIER_RUNTIME_DENORMALS_H
#define ESPALIER_RUNTIME_DENORMALS_H

#include <cstdint>

namespace espalier {

class FlushDenormals {
public:
  FlushDenormals();
  /// Restores the thread's earlier mode.
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals &) = delete;
  FlushDenormals &operator=(const FlushDenormals &) = delete;

private:
  uint64_t saved;
};

} // namespace espalier

#endif
