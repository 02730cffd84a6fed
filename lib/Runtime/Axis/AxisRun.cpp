// Chooses the positions of a run, shares it among threads, and lists results.

#include "Exports.h"

#include "espalier/Support/Error.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace espalier {

/// A thread is worth waking for this many rows at one position each.
static constexpr int64_t leastRowsOfThread = 1 << 12;

int64_t patternsOf(const Program &program, const Dataset &data,
                   int32_t example) {
  if (program.axis && program.axis->positions)
    return program.axis->positions;
  if (!program.axis || !data.axis)
    return 1;
  const Span &span = data.axis->spans[data.spanOf[example]];
  return span.firsts.empty() ? std::max(span.length, 1)
                             : std::ssize(span.firsts);
}

AxisRun::AxisRun(Context &context)
    : context(context), bound(context.bound),
      exports(std::make_unique<Exports>(*this)),
      worker(std::make_unique<Worker>(bound, context.use)) {}

AxisRun::~AxisRun() = default;

Gradients &AxisRun::gradients() { return worker->context.gradients(); }

void AxisRun::findPositions() {
  const abi::Frame &frame = context.current;
  if (auto length = static_cast<int32_t>(bound.program.axis->positions))
    return positions.assign(frame.numExamples, {0, length});
  // Equal positions differ in their masks, and each has its own gradient.
  bool merges = !(bound.program.axis->random && mode.training) &&
                std::ranges::none_of(bound.request.inputs, [&](int column) {
                  return bound.schema.columns[column].perPosition;
                });
  positions.clear();
  for (int32_t example : std::span(frame.exampleSource, frame.numExamples)) {
    int32_t length = lengthOf(*data, example);
    if (length == 0)
      throw Error("error: no field of example " + std::to_string(example + 1) +
                  " has values along '" + bound.schema.axis +
                  "', so its length is not known");
    const Span &span = data->axis->spans[data->spanOf[example]];
    if (mode.position >= 0)
      positions.push_back({std::min(mode.position, length - 1), 1});
    else
      positions.push_back(
          {0, length, merges && !span.firsts.empty() ? &span : nullptr});
  }
}

void AxisRun::forward(const Dataset &examples, const RunMode &runMode) {
  data = &examples;
  mode = runMode;
  findPositions();
  exports->layOut();
  context.reserveBuffers(RowCounts([&](int buffer) { return rowsOf(buffer); }));
  owesResults = true;
  if (!mode.backwardFollows || !bound.hasBackward())
    run(/*withBackward=*/false);
}

void AxisRun::backward() { run(/*withBackward=*/true); }

void AxisRun::run(bool withBackward) {
  threadsUsed = 0;
  fork(1, [](int, Worker &) {});
  if (bound.program.axis->lanes)
    Tiles(*this, withBackward).run();
  else
    Copies(*this, withBackward).run();
  std::vector<Worker *> workers(threadsUsed);
  fork(threadsUsed, [&](int thread, Worker &own) { workers[thread] = &own; });
  exports->finish(workers, std::exchange(owesResults, false), withBackward);
}

int AxisRun::threadsFor(int64_t work, int64_t mostParts) const {
  int64_t available = context.spreader ? context.spreader->numThreads() : 1;
  return static_cast<int>(std::max<int64_t>(
      std::min({available, mostParts, work / leastRowsOfThread}), 1));
}

void AxisRun::fork(int threads, FunctionRef<int, Worker &> task) {
  int ready = std::exchange(threadsUsed, std::max(threadsUsed, threads));
  auto begin = [&](int thread, Context &own) {
    Worker &helper = *own.axis->worker;
    if (thread >= ready) {
      exports->clearTotals(helper);
      for (FieldCopy &copy : helper.context.copies)
        copy.forget();
    }
    task(thread, helper);
  };
  if (threads == 1)
    begin(0, context);
  else
    context.spreader->fork(threads, begin);
}

int64_t AxisRun::rowsOf(int buffer) const { return exports->rowsOf(buffer); }

int32_t AxisRun::numPositions(int32_t example) const {
  return positions[example].length;
}

int32_t AxisRun::rowAt(Domain domain, int32_t row, int32_t position) const {
  int32_t example = domain == Domain::Node
                        ? context.current.tree[row] / bound.schema.numTreeSlots
                        : row;
  return exports->rowOf(domain, row, positions[example].patternAt(position));
}

std::span<const int32_t> AxisRun::rowsAt(int result, int32_t example,
                                         int32_t position) {
  const ResultDecl &decl = bound.program.results[result];
  const EntryDecl &entry = bound.schema.entries[decl.entry];
  std::vector<int32_t> &found = context.rows;
  int32_t own = rowAt(Domain::Example, example, position), anchor = 0;
  found.clear();
  if (entry.over == EntryDecl::Over::Example) {
    found.push_back(own);
    return found;
  }
  std::memcpy(&anchor, context.address(decl.anchor, own), sizeof anchor);
  if (anchor >= 0)
    context.listSet(entry, anchor);
  for (int32_t &row : found)
    row = exports->rowOf(Domain::Node, row,
                         positions[example].patternAt(position));
  if (decl.selected >= 0)
    std::erase_if(found, [&](int32_t row) {
      return !context.flag(decl.selected, row) &&
             !context.flag(decl.selectionUndefined, row);
    });
  return found;
}

std::span<const int32_t> AxisRun::resultRows(int result, int32_t example) {
  rows.clear();
  for (int32_t position = 0; position < numPositions(example); ++position) {
    std::span<const int32_t> own = rowsAt(result, example, position);
    rows.insert(rows.end(), own.begin(), own.end());
  }
  return rows;
}

} // namespace espalier
