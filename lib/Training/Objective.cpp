// Seeds the loss, and sums the threads' gradients in one pass over memory.

#include "espalier/Training/Objective.h"

#include "espalier/Runtime/Denormals.h"
#include "espalier/Training/Kernels.h"

#include <cstring>
#include <utility>

namespace espalier {

GradientSum::GradientSum(Executor &executor)
    : executor(executor), parameters(executor.bound().parameters),
      total(executor.context(0).gradients()), ownSlots(parameters.size()),
      tallies(executor.threads().size()) {}

/// Gives each row that only other threads read a slot in the total.
void GradientSum::mergeRows(int p) {
  abi::Gradient &merged = total[p];
  ownSlots[p] = merged.numSlots;
  for (const Gradients *other : others) {
    const abi::Gradient &part = (*other)[p];
    for (int32_t row : std::span(part.rowOfSlot, part.numSlots)) {
      if (merged.slotOfRow[row] >= 0)
        continue;
      merged.slotOfRow[row] = int32_t(merged.numSlots);
      merged.rowOfSlot[merged.numSlots++] = row;
    }
  }
}

double GradientSum::sumDense(int p, int64_t begin, int64_t end, Tally &tally) {
  tally.others.clear();
  for (const Gradients *other : others)
    tally.others.push_back(other->values(p).at(begin));
  return kernels::sumGradients(parameters.schema().precision,
                               total.values(p).at(begin), tally.others,
                               end - begin);
}

double GradientSum::sumSlots(int p, int64_t begin, int64_t end, Tally &tally) {
  Precision precision = parameters.schema().precision;
  int64_t width = parameters.rowSize(p);
  if (others.empty())
    return sumDense(p, begin * width, end * width, tally);
  double sum = 0;
  for (int64_t slot = begin; slot < end; ++slot) {
    std::byte *values = total.values(p).at(slot * width);
    if (slot >= ownSlots[p])
      std::memset(values, 0, width * bytesOf(precision));
    int32_t row = total[p].rowOfSlot[slot];
    tally.others.clear();
    for (const Gradients *other : others)
      if (int32_t theirs = (*other)[p].slotOfRow[row]; theirs >= 0)
        tally.others.push_back(other->values(p).at(theirs * width));
    sum += kernels::sumGradients(precision, values, tally.others, width);
  }
  return sum;
}

std::span<const double> GradientSum::gather(int numSets) {
  Profile::Timer timer("summing and checking the gradient");
  const std::vector<int> &trained = executor.bound().request.parameters;
  // On a device, this is what downloads them.
  executor.context(0).gradients();
  others.clear();
  for (int thread = 1; thread < numSets; ++thread)
    others.push_back(&executor.context(thread).gradients());
  for (int p : trained)
    mergeRows(p);

  ThreadPool &pool = executor.threads();
  int numThreads = kernels::threadsFor(parameters, total, trained, pool.size());
  pool.run(numThreads, [&](int thread) {
    FlushDenormals flush;
    Tally &tally = tallies[thread];
    tally.squares.resize(parameters.size());
    for (int p : trained) {
      auto [begin, end] =
          kernels::shareOf(parameters, total, p, thread, numThreads);
      tally.squares[p] = parameters.isTable(p) ? sumSlots(p, begin, end, tally)
                                               : sumDense(p, begin, end, tally);
    }
  });

  for (Gradients *other : others)
    other->releaseRows();
  squares.assign(parameters.size(), 0);
  for (int thread = 0; thread < numThreads; ++thread)
    for (int p : trained)
      squares[p] += tallies[thread].squares[p];
  return squares;
}

Objective::Objective(Model &model, const ProgramRequest &request,
                     ThreadPool &pool)
    : executor(model.module, request, model.parameters, pool), sum(executor) {}

std::span<const double>
Objective::accumulate(const Dataset &data, std::span<const int32_t> batch,
                      double weight, const RunMode &mode,
                      FunctionRef<const Chunk &> visit) {
  losses.resize(batch.size());
  int loss = program().results[0].values[0];
  Precision precision = executor.bound().schema.precision;
  RunMode atOnce = mode;
  atOnce.backwardFollows = true;
  executor.run(data, batch, atOnce, [&](const Chunk &chunk) {
    Context &context = chunk.context;
    int32_t count = int32_t(chunk.places.size());
    if (executor.bound().hasBackward()) {
      context.clearSeeds();
      if (int seed = program().seeds[0]; seed >= 0) {
        std::byte *seeds = context.address(seed, 0);
        for (int32_t row = 0; row < count; ++row)
          storeReal(seeds, precision, row, weight);
      }
      context.backward();
    }
    const std::byte *values = context.address(loss, 0);
    for (int32_t row = 0; row < count; ++row)
      losses[chunk.places[row]] = loadReal(values, precision, row);
    visit(chunk);
  });
  numSets = std::max(numSets, executor.numActive());
  return losses;
}

std::span<const double> Objective::finish() {
  return sum.gather(std::exchange(numSets, 0));
}

} // namespace espalier
