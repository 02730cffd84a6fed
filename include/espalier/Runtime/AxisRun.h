// Runs a program along its axis, a tile at a time.

#ifndef ESPALIER_RUNTIME_AXISRUN_H
#define ESPALIER_RUNTIME_AXISRUN_H

#include "espalier/Runtime/Context.h"

namespace espalier {

struct Positions;

/// A context with an axis runs no code itself: its buffers only show what the
/// tiles have given. Each has a row for each example or node, with the sum of
/// the loss or of a gradient. What differs by position has further rows, one
/// for each pattern. A backward pass runs each tile forward again.
class AxisRun {
public:
  explicit AxisRun(Context &context);
  ~AxisRun();

  /// Of the example in a row.
  int32_t numPositions(int32_t example) const;
  /// Where a result, or the gradient of a `per` field, has the value of a node
  /// or an example at one position.
  int32_t rowAt(Domain domain, int32_t row, int32_t position) const;
  /// As `Context::resultRows`, at one position.
  std::span<const int32_t> rowsAt(int result, int32_t example,
                                  int32_t position);

private:
  friend class Context;
  class Exports;
  class Worker;
  class Copies;
  class Tiles;

  // What the context leaves to this.
  void forward(const Dataset &data, const RunMode &mode);
  void backward();
  std::span<const int32_t> resultRows(int result, int32_t example);
  int64_t rowsOf(int buffer) const;
  Gradients &gradients();

  void findPositions();
  void run(bool withBackward);
  /// How many threads should share this many rows at as many positions.
  int threadsFor(int64_t rows, int64_t mostParts) const;
  void fork(int threads, FunctionRef<int, Worker &> task);

  Context &context;
  const BoundProgram &bound;
  const Dataset *data = nullptr;
  RunMode mode;
  std::vector<Positions> positions; ///< By example row.
  std::unique_ptr<Exports> exports;
  std::unique_ptr<Worker> worker;
  /// Whether the forward pass was left to the backward pass.
  bool owesResults = false;
  int threadsUsed = 1;
  std::vector<int32_t> rows;
};

/// The distinct positions of an example, or 1 if the program has no axis.
int64_t patternsOf(const Program &program, const Dataset &data,
                   int32_t example);

} // namespace espalier

#endif
