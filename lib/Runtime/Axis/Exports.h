// Moves results out of the tiles, and seeds into them.

#ifndef ESPALIER_LIB_RUNTIME_AXIS_EXPORTS_H
#define ESPALIER_LIB_RUNTIME_AXIS_EXPORTS_H

#include "Worker.h"

namespace espalier {

class AxisRun::Exports {
public:
  /// When a buffer has its values.
  enum class Time : uint8_t { Forward, Seeding, Backward, AfterTiles };

  explicit Exports(AxisRun &axis);

  /// Numbers the rows of the patterns, once the context is scheduled.
  void layOut();
  int64_t rowsOf(int buffer) const;
  int32_t rowOf(Domain domain, int32_t row, int32_t pattern) const {
    return (domain == Domain::Node ? nodeBegin : exampleBegin)[row] + pattern;
  }

  void clearTotals(Worker &worker) const;
  /// These two are for the worker's stretches. Threads may call them at once.
  void take(Worker &worker, Time time) const;
  void seed(Worker &worker) const;
  /// Shows the sums of all the workers' totals.
  void finish(std::span<Worker *const> workers, bool forward, bool backward);

private:
  enum class Form : uint8_t {
    Total,      ///< The sum over the positions.
    First,      ///< The value at the first, which is that at any.
    ByPosition, ///< A row for each pattern.
  };
  enum class Kind : uint8_t { Real, Integer, Flag, Node };
  struct Export {
    int buffer;
    Time time;
    Form form;
    Kind kind;
    Domain domain;
    int64_t elementBytes, elements;
  };
  class Copies;

  void add(int buffer, Time time, Form form, Kind kind);
  void addResult(const ResultDecl &result);
  void addSeeds(const ResultDecl &result);
  /// That of one of a result's values or, with -1, of what else it has.
  Form formOf(const ResultDecl &result, int value = -1) const;
  template <typename Visit>
  void forRows(const Worker &worker, const Export &shown, Visit visit) const;
  void takeValue(const Worker &worker, const Export &shown, const Copies &from,
                 int32_t copy, int32_t example, int64_t row) const;

  AxisRun &axis;
  Context &context;
  const Program &program;
  Precision precision;
  std::vector<Export> all;
  /// By row: that of its first pattern, with a final element. Empty if nothing
  /// goes by position.
  std::vector<int32_t> exampleBegin, nodeBegin;
};

} // namespace espalier

#endif
