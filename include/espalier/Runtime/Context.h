// Runs a program on one thread: forward, then backward from the caller's seeds.

#ifndef ESPALIER_RUNTIME_CONTEXT_H
#define ESPALIER_RUNTIME_CONTEXT_H

#include "espalier/Runtime/Parameters.h"
#include "espalier/Runtime/Scheduler.h"

namespace espalier {

class ThreadPool;

/// A program with the parameters that it runs on, and their packed copy. Any
/// number of contexts may share it while the parameters do not change.
class BoundProgram {
public:
  BoundProgram(Module &module, const ProgramRequest &request,
               const Parameters &parameters);

  /// Packs the parameters if they have changed since the last call.
  void refresh(ThreadPool &pool);

  const Schema &schema;
  const ProgramRequest request;
  const Program &program;
  const Parameters &parameters;

private:
  friend class Context;
  Memory packed;
  std::optional<uint64_t> packedVersion;
};

/// What a run depends on besides the parameters and the data.
struct RunMode {
  bool training = false; ///< Whether dropout acts.
  uint64_t dropoutKey = 0;
  /// What `stop_gradient` sees in a program that holds it fixed; by default,
  /// what everything else sees.
  const Dataset *heldData = nullptr;
  const Parameters *heldParameters = nullptr;
};

/// One thread's schedule, workspace and gradient. It allocates only to grow.
class Context {
public:
  explicit Context(const BoundProgram &bound);

  /// The bound program must be fresh. Results, and what `backward` needs, last
  /// until the next call; so must `data`.
  void forward(const Dataset &data, std::span<const int32_t> examples,
               const RunMode &mode = {});

  /// The rows that hold the values of result number `result` for the example
  /// in row `example`: that one row or, with `over`, the selected nodes' rows.
  /// They last until the next call.
  std::span<const int32_t> resultRows(int result, int32_t example);

  /// Sets every seed to zero.
  void clearSeeds();
  /// Adds to the adjoint of real value number `value` of the differentiated
  /// entry, in one of its `resultRows`.
  void addSeed(int value, int32_t row, std::span<const double> adjoint);
  /// Adds to `gradients()`. It may follow each `forward` once.
  void backward();

  const abi::Frame &frame() const { return current; }
  Gradients &gradients() { return ownGradients; }

  std::byte *address(int buffer, int64_t row) const {
    return static_cast<std::byte *>(buffers[buffer]) + row * strides[buffer];
  }
  /// Element `i` of a row of reals, or else the row's integer or bool.
  double number(int buffer, int64_t row, ValueType::Kind kind,
                int64_t i = 0) const;
  /// Of any type that is not real.
  int64_t integer(int buffer, int64_t row, ValueType::Kind kind) const;

private:
  int64_t rowsOf(int buffer) const;
  void reserveBuffers();
  void listSet(const EntryDecl &entry, int32_t anchor);

  const BoundProgram &bound;
  Scheduler scheduler;
  Gradients ownGradients;
  abi::Frame current = {};
  std::vector<abi::Field> fields, heldFields;
  Memory scratch, workspace;
  // By buffer.
  std::vector<void *> buffers;
  std::vector<int64_t> strides, capacities;
  std::vector<int32_t> rows;
};

/// The bytes from one row of a buffer to the next.
int64_t strideOf(const BufferDecl &buffer, const Parameters &parameters);

} // namespace espalier

#endif
