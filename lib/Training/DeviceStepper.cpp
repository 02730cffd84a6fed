// Queues a whole step, and stages the next batch before it waits.

#include "DeviceStepper.h"

#include <cassert>
#include <cmath>
#include <utility>

namespace espalier {

using namespace offload;

DeviceStepper::DeviceStepper(Model &model, const ProgramRequest &request,
                             const TrainingOptions &options, ThreadPool &pool)
    : parameters(model.parameters), bound(model.module, request, parameters),
      program(*bound.onDevice()),
      optimizer(program, parameters, bound.request.parameters, options, pool),
      scheduler(bound.schema, bound.program),
      run(bound, optimizer.reportBytes(), optimizer.argumentBytes()),
      results(program.device), lossBuffer(bound.program.results[0].values[0]) {
  assert(bound.program.buffers[lossBuffer].rowBytes ==
             int64_t(bytesOf(bound.schema.precision)) &&
         "the optimiser's kernels read the losses as an array");
}

std::span<const int32_t>
DeviceStepper::firstChunk(const Dataset &data,
                          std::span<const int32_t> examples) const {
  int64_t count = 0, nodes = 0;
  for (int32_t example : examples) {
    nodes += nodesOf(bound.schema, data, example).size();
    if (count > 0 && program.loadOf(count + 1, nodes) > 1)
      break;
    ++count;
  }
  return examples.first(count);
}

bool DeviceStepper::isStaged(const Dataset &data,
                             std::span<const int32_t> chunk) const {
  return stagedData == &data &&
         std::ranges::equal(
             chunk, std::span(schedule.exampleSource, schedule.numExamples));
}

void DeviceStepper::stage(const Batch &batch, std::span<const int32_t> chunk) {
  Profile::Timer timer("scheduling and staging the batches");
  stagedData = nullptr;
  scheduler.schedule(batch.data, chunk, schedule);
  run.stage(schedule, batch.data, batch.mode);
  stagedData = &batch.data;
}

/// The optimiser follows the last chunk. Without `update` it only measures.
void DeviceStepper::queue(const Batch &batch, bool last,
                          const Optimizer::Step *update) {
  Profile::Timer timer("launching the kernels");
  Precision precision = bound.schema.precision;
  int64_t count = schedule.numExamples;
  int64_t bytes = optimizer.reportBytes() + count * int64_t(bytesOf(precision));
  results.reserve(bytes);
  stagedData = nullptr;

  const std::vector<int> &seeds = bound.program.seeds;
  if (int seed = seeds.empty() ? -1 : seeds[0]; seed >= 0)
    for (int64_t row = 0; row < count; ++row)
      storeReal(run.seedOf(seed) + row * bound.program.buffers[seed].rowBytes,
                precision, 0, batch.weight);
  if (last) {
    optimizer.prepare(run.spare().host,
                      {.numLosses = count,
                       .losses = onDevice(run.addressOf(lossBuffer)),
                       .mayApply = update != nullptr,
                       .report = onDevice(run.head())},
                      run.gradients, update ? *update : Optimizer::Step());
    weightsChanged |= update != nullptr;
  }

  run.forward(batch.mode, /*withSeeds=*/true);
  run.backward();
  if (last) {
    optimizer.launch(run.spare().address);
    run.gradients.nextStamp();
  }
  program.device.download(results.data(), run.head(), bytes);
  program.device.flush();
}

Stepper::Outcome DeviceStepper::take(const Batch &batch,
                                     const Optimizer::Step *update,
                                     std::span<const int32_t> next) {
  if (std::exchange(unfinished, true))
    run.gradients.clear();
  {
    Profile::Timer timer("copying the weights");
    program.weights.refresh();
    optimizer.refresh();
  }

  double lossSum = 0;
  std::span<const int32_t> rest = batch.examples;
  do {
    std::span<const int32_t> chunk = firstChunk(batch.data, rest);
    rest = rest.subspan(chunk.size());
    if (!isStaged(batch.data, chunk))
      stage(batch, chunk);
    queue(batch, rest.empty(), std::isfinite(lossSum) ? update : nullptr);
    if (std::span coming = rest.empty() ? next : rest; !coming.empty())
      stage(batch, firstChunk(batch.data, coming));

    Profile::Timer timer("waiting for the device");
    run.wait();
    for (int64_t row = 0; row < std::ssize(chunk); ++row)
      lossSum += loadReal(results.data() + optimizer.reportBytes(),
                          bound.schema.precision, row);
  } while (!rest.empty());

  unfinished = false;
  Outcome outcome = optimizer.read(results.data());
  outcome.lossSum = lossSum;
  return outcome;
}

Stepper::Outcome DeviceStepper::step(const Batch &batch, Optimizer::Step update,
                                     std::span<const int32_t> next) {
  return take(batch, &update, next);
}

Stepper::Outcome DeviceStepper::measure(const Batch &batch) {
  return take(batch, nullptr, {});
}

void DeviceStepper::fetchWeights() {
  if (!std::exchange(weightsChanged, false))
    return;
  Profile::Timer timer("copying the weights");
  program.weights.fetch(parameters, bound.request.parameters);
}

std::span<const Optimizer::State> DeviceStepper::state() {
  Profile::Timer timer("copying the weights");
  return optimizer.state();
}

std::span<Optimizer::State> DeviceStepper::editState() {
  return optimizer.editState();
}

} // namespace espalier
