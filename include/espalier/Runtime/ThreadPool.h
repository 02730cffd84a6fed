// A fixed set of threads that spin briefly between tasks, then sleep.

#ifndef ESPALIER_RUNTIME_THREADPOOL_H
#define ESPALIER_RUNTIME_THREADPOOL_H

#include "espalier/Support/FunctionRef.h"

#include <memory>

namespace espalier {

/// The cores that this process may use, given its affinity and its quota.
int availableCores();

/// Serves one caller at a time, who counts as thread 0. In a forked child it
/// starts its threads again.
class ThreadPool {
public:
  /// With 0, a thread for each available core.
  explicit ThreadPool(int numThreads);
  ~ThreadPool();

  int size() const { return numThreads; }

  /// Runs `task(t)` on thread t for each t below `count`, at most `size()`,
  /// and waits. Rethrows the exception of the first thread that has one.
  void run(int count, FunctionRef<int> task);

private:
  class Worker;
  void launch();
  void abandonIfForked();

  int numThreads;
  int process = 0; ///< The `forkCount` of the workers' process.
  std::unique_ptr<Worker[]> workers;
};

} // namespace espalier

#endif
