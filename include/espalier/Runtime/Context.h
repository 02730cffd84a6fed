// Runs a program on one thread: forward, then backward from the caller's seeds.

#ifndef ESPALIER_RUNTIME_CONTEXT_H
#define ESPALIER_RUNTIME_CONTEXT_H

#include "espalier/Runtime/FieldCopy.h"
#include "espalier/Runtime/Gatherer.h"
#include "espalier/Runtime/Parameters.h"
#include "espalier/Runtime/Profile.h"
#include "espalier/Runtime/Scheduler.h"
#include "espalier/Support/FunctionRef.h"

namespace espalier {

class AxisRun;
class Context;
class ThreadPool;
namespace offload {
class DeviceProgram;
class MirroredRun;
} // namespace offload

/// A program with the parameters that it runs on, and their packed copy or the
/// device's. Any number of contexts may share it while they do not change.
class BoundProgram {
public:
  BoundProgram(Module &module, const ProgramRequest &request,
               const Parameters &parameters);
  ~BoundProgram();

  /// Packs or uploads the parameters if they have changed since the last call.
  void refresh(ThreadPool &pool);

  bool hasBackward() const {
    return program.device ? !program.seeds.empty()
                          : program.backward != nullptr;
  }
  /// The parameters whose gradients the program may add to.
  std::vector<int> writtenGradients() const;
  /// Null for a program that runs on the CPU.
  offload::DeviceProgram *onDevice() const { return device.get(); }

  const Schema &schema;
  const ProgramRequest request;
  const Program &program;
  const Parameters &parameters;

private:
  friend class AxisRun;
  friend class Context;
  Memory packed, zeros;
  std::optional<uint64_t> packedVersion;
  std::unique_ptr<offload::DeviceProgram> device;
};

/// What a run depends on besides the parameters and the data.
struct RunMode {
  bool training = false; ///< Whether dropout acts.
  uint64_t dropoutKey = 0;
  /// What `stop_gradient` sees in a program that holds it fixed; by default,
  /// what everything else sees.
  const Dataset *heldData = nullptr;
  const Parameters *heldParameters = nullptr;
  /// A promise to read no result before `backward`, if the program has one.
  bool backwardFollows = false;
  /// If not -1, each example has only this position of the axis.
  int32_t position = -1;
  /// On a device, real results and the gradients of fields stay there, and the
  /// caller writes the seeds there: see `MirroredRun`.
  bool staysOnDevice = false;
  /// By column: where on the device entry 1 of its pool is; or 0, to upload it.
  std::span<const uint64_t> deviceFields;
};

/// Shares the rows of one context's ranges among threads.
class Spreader {
public:
  virtual ~Spreader() = default;
  /// Gets ready for the pass that the context is about to make. Unlike
  /// `spread`, which generated code calls, it may throw.
  virtual void prepare() = 0;
  /// Runs the range by way of `Context::assist`, or declines.
  virtual bool spread(abi::RangeFunction range, int64_t begin, int64_t end,
                      int64_t rowCost) = 0;
  /// How many threads there are to share an axis.
  virtual int numThreads() const = 0;
  /// Runs a task on that many threads or fewer, with each one's number and
  /// context. Thread 0 is the caller.
  virtual void fork(int count, FunctionRef<int, Context &> task) = 0;
};

/// One thread's schedule, workspace and gradient. It allocates only to grow.
class Context {
public:
  /// `Use::Sparse` forgoes huge pages, for when there are many contexts.
  explicit Context(const BoundProgram &bound,
                   Memory::Use use = Memory::Use::Whole);
  ~Context();

  /// The bound program must be fresh. Results, and what `backward` needs, last
  /// until the next call; so must `data`.
  void forward(const Dataset &data, std::span<const int32_t> examples,
               const RunMode &mode = {});
  /// The same, for more examples of the last call's data, which is unchanged.
  void forwardMore(const Dataset &data, std::span<const int32_t> examples,
                   const RunMode &mode);
  /// The same, for examples that are alike, if the program has `alikeLanes`.
  /// `likeLast` promises that so were the last call's, of the same data.
  void forwardAlike(const Dataset &data, std::span<const int32_t> examples,
                    bool likeLast, const RunMode &mode);

  /// The rows that hold the values of result number `result` for the example
  /// in row `example`: that one row or, with `over`, the rows of the nodes that
  /// are selected, or whose selection a NaN decided. An output or a metric that
  /// reads the axis has those of each position in turn. They last until the
  /// next call.
  std::span<const int32_t> resultRows(int result, int32_t example);
  /// Null unless the program has an axis.
  AxisRun *alongAxis() const { return axis.get(); }
  /// Null unless the program runs on a device, and has no axis.
  offload::MirroredRun *onDevice() const { return device.get(); }

  /// Sets every seed to zero.
  void clearSeeds();
  /// Adds to the adjoint of real value number `value` of the differentiated
  /// entry, in one of its `resultRows`.
  void addSeed(int value, int32_t row, std::span<const double> adjoint);
  /// Adds to `gradients()`. It may follow each `forward` once.
  void backward();

  /// Offers it the ranges of later runs; null for none.
  void spreadWith(Spreader *helpers);
  /// Makes room to assist another context in its present run.
  void prepareToAssist(const Context &leader);
  /// Runs some rows of a range that `leader`, which may be this context, has
  /// reached. Their gradient goes to this context.
  void assist(const Context &leader, abi::RangeFunction range, int64_t begin,
              int64_t end);

  const abi::Frame &frame() const { return current; }
  /// It first takes over what a device has summed.
  Gradients &gradients();

  /// With a device, only of seeds and of the buffers that the program exports.
  std::byte *address(int buffer, int64_t row) const {
    return static_cast<std::byte *>(buffers[buffer]) + row * strides[buffer];
  }
  /// Element `i` of a row of reals, or else the row's integer or bool.
  double number(int buffer, int64_t row, ValueType::Kind kind,
                int64_t i = 0) const;
  /// A row of a buffer of bools; false for the buffer -1.
  bool flag(int buffer, int64_t row) const {
    return buffer >= 0 && *address(buffer, row) != std::byte();
  }
  /// Of any type that is not real.
  int64_t integer(int buffer, int64_t row, ValueType::Kind kind) const;

private:
  friend class AxisRun;
  /// With `takesTiles` it runs generated code even if the program has an axis.
  Context(const BoundProgram &bound, Memory::Use use, bool takesTiles);
  /// Completes a scheduled frame for the CPU.
  void prepareFrame(const Dataset &data, const RunMode &mode);
  /// Readies the sums of a backward pass that adds to each place in this many
  /// rounds. The result must outlast the pass.
  Memory prepareSums(int64_t rounds);
  void runForward(const Dataset &data, const RunMode &mode);
  int64_t rowsOf(int buffer) const;
  template <typename Rows>
  void reserveBuffers(const Rows &rowsNeeded);
  static void spread(abi::Frame *frame, abi::RangeFunction range, int64_t begin,
                     int64_t end, int64_t rowCost, int64_t needsTrees);
  void listSet(const EntryDecl &entry, int32_t anchor);

  const BoundProgram &bound;
  Memory::Use use;
  Scheduler scheduler;
  Gatherer gatherer;
  Gradients ownGradients;
  abi::Frame current = {};
  Spreader *spreader = nullptr;
  StepTimes times;
  std::vector<FieldCopy> copies;
  std::vector<abi::Field> fields, heldFields, copiedFields;
  Memory scratch, workspace;
  int64_t workspaceBytes = 0;
  // By buffer.
  std::vector<void *> buffers, borrowed;
  std::vector<int64_t> strides, capacities;
  std::vector<int32_t> rows;
  std::unique_ptr<offload::MirroredRun> device;
  std::shared_ptr<AxisRun> axis;
};

/// The bytes from one row of a buffer to the next.
int64_t strideOf(const BufferDecl &buffer, const Parameters &parameters);

} // namespace espalier

#endif
