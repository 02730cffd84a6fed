// Hands tasks to workers and waits for them.

#include "espalier/Runtime/ThreadPool.h"

#include "espalier/Runtime/Fork.h"
#include "espalier/Support/Error.h"
#include "espalier/Support/Machine.h"

#include <algorithm>
#include <atomic>
#include <cassert>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

namespace espalier {
namespace {

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// A signal from one thread to one other.
class alignas(64) Event {
public:
  void post() {
    posted = true;
    if (sleeping) {
      std::scoped_lock lock(mutex);
      wakeUp.notify_one();
    }
  }

  void wait() {
    if (!spin()) {
      std::unique_lock lock(mutex);
      sleeping = true;
      wakeUp.wait(lock, [&] { return posted.load(); });
      sleeping = false;
    }
    posted.store(false, std::memory_order_relaxed);
  }

private:
  /// The gaps within a step are shorter than a trip through the kernel's
  /// scheduler. Yielding keeps that harmless with more threads than cores.
  bool spin() const {
    using Clock = std::chrono::steady_clock;
    auto deadline = Clock::now() + std::chrono::milliseconds(2);
    do {
      for (int i = 0; i < 128; ++i) {
        if (posted.load(std::memory_order_acquire))
          return true;
        relax();
      }
      std::this_thread::yield();
    } while (Clock::now() < deadline);
    return false;
  }

  std::atomic<bool> posted = false, sleeping = false;
  std::mutex mutex;
  std::condition_variable wakeUp;
};

std::exception_ptr attempt(const FunctionRef<int> &task, int thread) {
  try {
    task(thread);
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

} // namespace

class ThreadPool::Worker {
public:
  ~Worker() {
    if (thread.joinable()) {
      begin(nullptr);
      thread.join();
    }
  }

  void launch(int number) {
    thread = std::thread([this, number] {
      for (started.wait(); task; started.wait()) {
        failure = attempt(*task, number);
        finished.post();
      }
    });
  }

  /// No task ends the thread.
  void begin(const FunctionRef<int> *next) {
    task = next;
    started.post();
  }

  std::exception_ptr finish() {
    finished.wait();
    return std::exchange(failure, nullptr);
  }

private:
  Event started, finished;
  const FunctionRef<int> *task = nullptr;
  std::exception_ptr failure;
  std::thread thread;
};

ThreadPool::ThreadPool(int numThreads)
    : numThreads(numThreads > 0 ? numThreads : availableCores()) {
  launch();
}

void ThreadPool::launch() {
  auto fresh = std::make_unique<Worker[]>(size() - 1);
  try {
    for (int t = 1; t < size(); ++t)
      fresh[t - 1].launch(t);
  } catch (const std::system_error &error) {
    throw Error("error: cannot start " + std::to_string(size()) +
                " threads: " + error.what() + "; ask for fewer with --threads");
  }
  workers = std::move(fresh);
  process = forkCount();
}

/// Destroying a worker waits for its thread, which a child does not have.
void ThreadPool::abandonIfForked() {
  if (process != forkCount())
    std::ignore = workers.release();
}

ThreadPool::~ThreadPool() { abandonIfForked(); }

void ThreadPool::run(int count, FunctionRef<int> task) {
  assert(count <= size() && "more tasks than threads");
  if (count == 0)
    return;
  abandonIfForked();
  if (!workers)
    launch();
  for (int t = 1; t < count; ++t)
    workers[t - 1].begin(&task);
  std::exception_ptr failure = attempt(task, 0);
  for (int t = 1; t < count; ++t)
    if (std::exception_ptr other = workers[t - 1].finish(); !failure)
      failure = other;
  if (failure)
    std::rethrow_exception(failure);
}

} // namespace espalier
