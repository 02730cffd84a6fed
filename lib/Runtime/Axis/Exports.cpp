// Copies and sums between a worker's buffers and those that the context shows.

#include "Exports.h"

#include "espalier/Runtime/Offload/RowLists.h"
#include "espalier/Support/Error.h"

#include <algorithm>
#include <cstring>

namespace espalier {

/// The copies of one row in a worker's buffer.
class AxisRun::Exports::Copies {
public:
  Copies(const Worker &worker, const Export &shown, int64_t row)
      : bytes(shown.elementBytes), overlap(worker.overlap) {
    const Context &own = worker.context;
    const Program &program = own.bound.program;
    rowBytes = own.strides[shown.buffer];
    if (program.buffers[shown.buffer].along == BufferDecl::Along::Position)
      lanes = program.axis->lanes;
    void *buffer =
        (program.axis->lanes ? worker.buffers : own.buffers)[shown.buffer];
    start = static_cast<std::byte *>(buffer) +
            row * rowBytes * (lanes ? own.current.numCopies : 1);
  }

  std::byte *at(int64_t copy, int64_t element) const {
    if (!lanes)
      return start + element * bytes;
    copy += overlap;
    int64_t lane = copy & (lanes - 1);
    return start + (copy - lane) * rowBytes + (element * lanes + lane) * bytes;
  }
  /// Whether the copies of a scalar are an array.
  bool isArray() const { return lanes && rowBytes == bytes; }

private:
  std::byte *start;
  int64_t bytes, overlap, rowBytes, lanes = 0;
};

AxisRun::Exports::Exports(AxisRun &axis)
    : axis(axis), context(axis.context), program(axis.bound.program),
      precision(axis.bound.schema.precision) {
  const ProgramRequest &request = axis.bound.request;
  for (const ResultDecl &result : program.results) {
    addResult(result);
    if (result.entry == request.differentiate)
      addSeeds(result);
  }
  Time ofSums = program.axis->lanes ? Time::AfterTiles : Time::Backward;
  for (size_t i = 0; i < program.inputGradients.size(); ++i) {
    bool per = axis.bound.schema.columns[request.inputs[i]].perPosition;
    add(program.inputGradients[i], per ? Time::Backward : ofSums,
        per ? Form::ByPosition : Form::Total, Kind::Real);
  }
  for (int buffer : program.contributions)
    add(buffer, ofSums, Form::Total, Kind::Real);
  for (const ProbeDecl &probe : program.probes)
    add(probe.buffer,
        axis.bound.hasBackward() && request.differentiate >= 0 ? Time::Backward
                                                               : Time::Forward,
        Form::First, Kind::Flag);
}

AxisRun::Exports::Form AxisRun::Exports::formOf(const ResultDecl &result,
                                                int value) const {
  if (std::ranges::count(result.sums, value))
    return Form::Total;
  const EntryDecl &decl = axis.bound.schema.entries[result.entry];
  return !decl.perPosition                    ? Form::First
         : decl.kind == EntryDecl::Kind::Loss ? Form::Total
                                              : Form::ByPosition;
}

void AxisRun::Exports::add(int buffer, Time time, Form form, Kind kind) {
  if (buffer < 0)
    return;
  int64_t bytes = kind == Kind::Real      ? int64_t(bytesOf(precision))
                  : kind == Kind::Integer ? int64_t(sizeof(int64_t))
                  : kind == Kind::Node    ? int64_t(sizeof(int32_t))
                                          : 1;
  all.push_back({buffer, time, form, kind, program.buffers[buffer].domain,
                 bytes, context.strides[buffer] / bytes});
}

void AxisRun::Exports::addResult(const ResultDecl &result) {
  Form form = formOf(result);
  const std::vector<ValueType> &types =
      axis.bound.schema.entries[result.entry].types;
  for (int v = 0; v < std::ssize(result.values); ++v)
    add(result.values[v], Time::Forward, formOf(result, v),
        types[v].kind == ValueType::Kind::Real   ? Kind::Real
        : types[v].kind == ValueType::Kind::Bool ? Kind::Flag
                                                 : Kind::Integer);
  add(result.anchor, Time::Forward, form, Kind::Node);
  for (int flags : result.undefined)
    add(flags, Time::Forward, form, Kind::Flag);
  for (int flags :
       {result.selected, result.anchorUndefined, result.selectionUndefined})
    add(flags, Time::Forward, form, Kind::Flag);
}

void AxisRun::Exports::addSeeds(const ResultDecl &result) {
  for (int v = 0; v < std::ssize(program.seeds); ++v)
    add(program.seeds[v], Time::Seeding, formOf(result, v), Kind::Real);
  add(program.seeded, Time::Seeding,
      result.sums.empty() ? formOf(result) : Form::Total, Kind::Flag);
}

void AxisRun::Exports::layOut() {
  const abi::Frame &frame = context.current;
  for (Domain domain : {Domain::Example, Domain::Node}) {
    std::vector<int32_t> &begin =
        domain == Domain::Node ? nodeBegin : exampleBegin;
    begin.clear();
    if (std::ranges::none_of(all, [&](const Export &shown) {
          return shown.domain == domain && shown.form == Form::ByPosition;
        }))
      continue;
    int64_t count = offload::countRows(frame, domain, -1), next = count;
    for (int64_t row = 0; row < count; ++row) {
      begin.push_back(static_cast<int32_t>(next));
      next +=
          axis.positions[domain == Domain::Node
                             ? frame.tree[row] / axis.bound.schema.numTreeSlots
                             : row]
              .numPatterns();
    }
    if (next > INT32_MAX)
      throw Error(
          "error: the results would have more than 2^31 values along '" +
          axis.bound.schema.axis + "'; take fewer examples at a time");
    begin.push_back(static_cast<int32_t>(next));
  }
}

int64_t AxisRun::Exports::rowsOf(int buffer) const {
  int64_t rows = 0;
  for (const Export &shown : all) {
    if (shown.buffer != buffer)
      continue;
    if (shown.form == Form::ByPosition)
      return (shown.domain == Domain::Node ? nodeBegin : exampleBegin).back();
    rows = offload::countRows(context.current, shown.domain,
                              program.buffers[buffer].keyColumn);
  }
  return rows;
}

/// Visits each of a buffer's rows in a worker, with its stretch and the row
/// that the context has for it.
template <typename Visit>
void AxisRun::Exports::forRows(const Worker &worker, const Export &shown,
                               Visit visit) const {
  const abi::Frame &from = worker.context.current, &to = context.current;
  const Schema &schema = axis.bound.schema;
  int column = program.buffers[shown.buffer].keyColumn;
  bool ofItems = shown.domain == Domain::Item;
  for (int32_t own = 0; own < std::ssize(worker.stretches); ++own) {
    const Stretch &stretch = worker.stretches[own];
    auto visitOwner = [&](int32_t inner, int32_t outer) {
      if (!ofItems)
        return visit(Copies(worker, shown, inner), stretch, outer);
      const int32_t *items = from.items[column].begin + inner;
      for (int32_t i = 0; i < items[1] - items[0]; ++i)
        visit(Copies(worker, shown, items[0] + i), stretch,
              to.items[column].begin[outer] + i);
    };
    if (stretch.count == 0)
      continue;
    if (ofItems ? schema.columns[column].perExample
                : shown.domain == Domain::Example) {
      visitOwner(own, stretch.example);
      continue;
    }
    const int32_t *trees = from.treeBegin + own * schema.numTreeSlots;
    const int32_t *outer =
        to.preorder + to.treeBegin[stretch.example * schema.numTreeSlots];
    for (int32_t place = trees[0]; place < trees[schema.numTreeSlots]; ++place)
      visitOwner(from.preorder[place], *outer++);
  }
}

void AxisRun::Exports::clearTotals(Worker &worker) const {
  worker.totals.resize(all.size());
  for (size_t e = 0; e < all.size(); ++e)
    if (const Export &shown = all[e];
        shown.form == Form::Total && shown.time != Time::Seeding)
      worker.totals[e].assign(rowsOf(shown.buffer) * shown.elements, 0);
}

void AxisRun::Exports::takeValue(const Worker &worker, const Export &shown,
                                 const Copies &from, int32_t copy,
                                 int32_t example, int64_t row) const {
  std::byte *to = context.address(shown.buffer, row);
  for (int64_t i = 0; i < shown.elements; ++i)
    std::memcpy(to + i * shown.elementBytes, from.at(copy, i),
                shown.elementBytes);
  int32_t node = 0;
  if (shown.kind != Kind::Node ||
      (std::memcpy(&node, to, sizeof node), node < 0))
    return;
  // Both frames list an example's nodes in the dataset's order.
  const abi::Frame &outer = context.current;
  const int32_t *nodes =
      outer.preorder +
      outer.treeBegin[example * axis.bound.schema.numTreeSlots];
  node = nodes[worker.context.current.source[node] - outer.source[nodes[0]]];
  std::memcpy(to, &node, sizeof node);
}

/// Four sums side by side hide each other's latency.
template <typename Real>
static double sumOf(const std::byte *array, int32_t count) {
  const auto *values = reinterpret_cast<const Real *>(array);
  double sums[4] = {};
  int32_t i = 0;
  for (; i + 4 <= count; i += 4)
    for (int k = 0; k < 4; ++k)
      sums[k] += values[i + k];
  for (; i < count; ++i)
    sums[0] += values[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void AxisRun::Exports::take(Worker &worker, Time time) const {
  for (size_t e = 0; e < all.size(); ++e) {
    const Export &shown = all[e];
    auto addUp = [&](const Copies &from, const Stretch &stretch, int32_t row) {
      double *total = &worker.totals[e][row * shown.elements];
      const Positions &positions = axis.positions[stretch.example];
      if (time != Time::Forward) {
        // The seeds have weighed each pattern, and lanes have summed a tile's.
        for (int64_t i = 0; i < shown.elements; ++i)
          total[i] += loadReal(from.at(0, i), precision, 0);
      } else if (shown.kind == Kind::Real && from.isArray() &&
                 !positions.merged) {
        *total += (precision == Precision::F32
                       ? sumOf<float>
                       : sumOf<double>)(from.at(0, 0), stretch.count);
      } else {
        for (int32_t c = 0; c < stretch.count; ++c)
          for (int64_t i = 0; i < shown.elements; ++i)
            total[i] += shown.kind == Kind::Flag
                            ? double(*from.at(c, i))
                            : loadReal(from.at(c, i), precision, 0) *
                                  positions.countOf(stretch.first + c);
      }
    };
    auto copy = [&](const Copies &from, const Stretch &stretch, int32_t row) {
      if (shown.form == Form::First && stretch.first == 0)
        takeValue(worker, shown, from, 0, stretch.example, row);
      for (int32_t c = 0; shown.form == Form::ByPosition && c < stretch.count;
           ++c)
        takeValue(worker, shown, from, c, stretch.example,
                  rowOf(shown.domain, row, stretch.first + c));
    };
    if (shown.time == time && shown.form == Form::Total)
      forRows(worker, shown, addUp);
    else if (shown.time == time)
      forRows(worker, shown, copy);
  }
}

void AxisRun::Exports::seed(Worker &worker) const {
  const abi::Frame &frame = worker.context.current;
  for (const Export &shown : all) {
    if (shown.time != Time::Seeding)
      continue;
    // Lanes that only repeat a pattern get no seed.
    std::memset(worker.context.buffers[shown.buffer], 0,
                offload::countRows(frame, shown.domain, -1) *
                    std::max<int64_t>(frame.numCopies, 1) *
                    context.strides[shown.buffer]);
    auto put = [&](const Copies &to, const Stretch &stretch, int32_t row) {
      const Positions &positions = axis.positions[stretch.example];
      const std::byte *whole = context.address(shown.buffer, row);
      if (shown.form == Form::Total && to.isArray() && !positions.merged) {
        auto fill = [&]<typename Real>(Real *seeds) {
          std::fill_n(seeds, stretch.count,
                      Real(loadReal(whole, precision, 0)));
        };
        return precision == Precision::F32
                   ? fill(reinterpret_cast<float *>(to.at(0, 0)))
                   : fill(reinterpret_cast<double *>(to.at(0, 0)));
      }
      int32_t count =
          shown.form == Form::First ? stretch.first == 0 : stretch.count;
      for (int32_t c = 0, pattern = stretch.first; c < count; ++c, ++pattern) {
        const std::byte *from =
            shown.form == Form::ByPosition
                ? context.address(shown.buffer,
                                  rowOf(shown.domain, row, pattern))
                : whole;
        double weight =
            shown.form == Form::Total ? positions.countOf(pattern) : 1;
        if (shown.kind == Kind::Flag)
          *to.at(c, 0) = *from;
        for (int64_t i = 0; shown.kind == Kind::Real && i < shown.elements; ++i)
          storeReal(to.at(c, i), precision, 0,
                    weight * loadReal(from, precision, i));
      }
    };
    forRows(worker, shown, put);
  }
}

void AxisRun::Exports::finish(std::span<Worker *const> workers, bool forward,
                              bool backward) {
  for (size_t e = 0; e < all.size(); ++e) {
    const Export &shown = all[e];
    if (shown.time == Time::Seeding ||
        !(shown.time == Time::Forward ? forward : backward))
      continue;
    std::byte *to = context.address(shown.buffer, 0);
    for (int64_t i = 0; i < std::ssize(workers[0]->totals[e]); ++i) {
      double sum = 0;
      for (const Worker *worker : workers)
        sum += worker->totals[e][i];
      if (shown.kind == Kind::Flag)
        to[i] = std::byte(sum != 0);
      else
        storeReal(to, precision, i, sum);
    }
    // An example's own row says whether any of its positions has the flag.
    if (shown.form == Form::ByPosition && shown.kind == Kind::Flag &&
        shown.domain == Domain::Example)
      for (int64_t row = 0; row < context.current.numExamples; ++row)
        to[row] = *std::max_element(to + exampleBegin[row],
                                    to + exampleBegin[row + 1]);
  }
}

} // namespace espalier
