// Owns the optimisers' state, and shares an update among the threads.

#include "espalier/Training/Optimizer.h"

#include "espalier/Model/DeviceABI.h"
#include "espalier/Runtime/Denormals.h"
#include "espalier/Runtime/Profile.h"
#include "espalier/Training/Kernels.h"

#include <cmath>
#include <cstring>
#include <numeric>

namespace espalier {
namespace {

using kernels::Rule;

Rule ruleFor(const OptimizerOptions &options, const Optimizer::Step &step) {
  Rule rule = {.gradientScale = step.gradientScale,
               .rate = options.learningRate() * step.rateFactor,
               .decay = options.weightDecay(),
               .momentum = options.momentum};
  switch (options.kind) {
  case OptimizerKind::Sgd:
    rule.kind = options.momentum != 0 ? Rule::Kind::Momentum : Rule::Kind::Sgd;
    break;
  case OptimizerKind::Adagrad:
    rule.kind = Rule::Kind::Adagrad;
    break;
  case OptimizerKind::AdamW:
    rule.shrink = 1 - rule.rate * rule.decay;
    rule.decay = 0;
    [[fallthrough]];
  case OptimizerKind::Adam:
    rule.kind = Rule::Kind::Adam;
    rule.rate /= 1 - std::pow(abi::adamBeta1, step.number);
    rule.varianceScale =
        1 / std::sqrt(1 - std::pow(abi::adamBeta2, step.number));
    break;
  }
  return rule;
}

std::byte *advance(std::byte *array, int64_t bytes) {
  return array ? array + bytes : nullptr;
}

/// Rows up to this size are updated many at a time, since one would fill few
/// vectors and cost more in calls than in arithmetic.
constexpr int64_t narrowRowBytes = 128;

/// Calls `visit` with the size of a row, which for the usual ones is a
/// constant, so that a copy is a few instructions.
template <int64_t... Usual>
void withRowSize(int64_t bytes, auto visit) {
  if (!((bytes == Usual &&
         (visit(std::integral_constant<int64_t, Usual>()), true)) ||
        ...))
    visit(bytes);
}

/// Copies rows of a table side by side, updates them, and puts them back. The
/// slice is of one row, with the gradient of the first.
double updateNarrowRows(Precision precision, const Rule &rule,
                        const kernels::Slice &table,
                        std::span<const int32_t> rows) {
  constexpr int64_t room = 4096;
  struct alignas(abi::alignment) {
    std::byte weights[room], first[room], second[room];
  } near;
  int64_t bytes = table.size * int64_t(bytesOf(precision));
  double sum = 0;
  for (int64_t begin = 0; begin < std::ssize(rows); begin += room / bytes) {
    int64_t count = std::min(room / bytes, std::ssize(rows) - begin);
    auto copyRows = [&](bool back) {
      for (auto [far, copy] :
           {std::pair<void *, std::byte *>(table.first, near.first),
            {table.second, near.second},
            {table.weights, near.weights}})
        if (far)
          withRowSize<4, 8, 16, 32, 64>(bytes, [&](auto size) {
            std::byte *own = copy, *all = static_cast<std::byte *>(far);
            for (int32_t row : rows.subspan(begin, count)) {
              std::byte *other = all + row * size;
              std::memcpy(back ? other : own, back ? own : other, size);
              own += size;
            }
          });
    };
    copyRows(/*back=*/false);
    sum += kernels::update(
        precision, rule,
        {near.weights, static_cast<std::byte *>(table.gradient) + begin * bytes,
         near.first, near.second, count * table.size});
    copyRows(/*back=*/true);
  }
  return sum;
}

} // namespace

Optimizer::Optimizer(Parameters &parameters, std::vector<int> toTrain,
                     const OptimizerOptions &options, ThreadPool &pool)
    : parameters(parameters), trained(std::move(toTrain)), pool(pool) {
  for (int p : trained) {
    Target target = {options.overriddenBy(parameters.schema().parameters[p])};
    switch (ruleFor(target.options, {}).kind) {
    case Rule::Kind::Sgd:
      break;
    case Rule::Kind::Momentum:
      target.first = addState(p, "momentum_buffer");
      break;
    case Rule::Kind::Adagrad:
      target.first = addState(p, "sum");
      break;
    case Rule::Kind::Adam:
      target.first = addState(p, "exp_avg");
      target.second = addState(p, "exp_avg_sq");
      break;
    }
    targets.push_back(target);
  }
}

std::byte *Optimizer::addState(int p, std::string name) {
  const Schema &schema = parameters.schema();
  arrays.push_back(
      {p, std::move(name),
       Reals(parameters.values(p).size(), schema.precision,
             "the optimiser's state for " + schema.parameters[p].name)});
  return arrays.back().values.at();
}

Rule Optimizer::ruleOf(size_t target, const Step &step) const {
  return ruleFor(targets[target].options, step);
}

double Optimizer::updateShare(size_t t, Gradients &gradient, const Step &step,
                              int thread, int numThreads) const {
  int p = trained[t];
  auto [begin, end] =
      kernels::shareOf(parameters, gradient, p, thread, numThreads);
  if (begin >= end)
    return 0;

  const Target &target = targets[t];
  Rule rule = ruleOf(t, step);
  Precision precision = parameters.schema().precision;
  auto bytes = int64_t(bytesOf(precision));
  auto update = [&](int64_t element, int64_t gradientElement, int64_t size) {
    int64_t offset = element * bytes;
    return kernels::update(
        precision, rule,
        {target.weights + offset, gradient.values(p).at(gradientElement),
         advance(target.first, offset), advance(target.second, offset), size});
  };
  if (!parameters.isTable(p))
    return update(begin, begin, end - begin);

  int64_t width = parameters.rowSize(p);
  const int32_t *rows = gradient[p].rowOfSlot;
  if (width * bytes <= narrowRowBytes)
    return updateNarrowRows(precision, rule,
                            {target.weights,
                             gradient.values(p).at(begin * width), target.first,
                             target.second, width},
                            {rows + begin, rows + end});
  double sum = 0;
  for (int64_t slot = begin; slot < end; ++slot) {
    // A row's state was last touched long ago, and no hardware guesses which
    // row is next.
    int64_t ahead = rows[std::min(slot + 2, end - 1)] * width * bytes;
    int64_t length = std::min<int64_t>(width * bytes, 2048);
    for (std::byte *array : {target.weights, target.first, target.second})
      for (int64_t line = 0; array && line < length; line += abi::alignment)
        __builtin_prefetch(array + ahead + line, 1);
    sum += update(rows[slot] * width, slot * width, width);
  }
  return sum;
}

double Optimizer::apply(Gradients &gradient, const Step &step) {
  Profile::Timer timer("updating the weights");
  for (size_t t = 0; t < targets.size(); ++t)
    targets[t].weights = parameters.edit(trained[t]).at();
  int numThreads =
      kernels::threadsFor(parameters, gradient, trained, pool.size());
  squares.resize(numThreads);
  pool.run(numThreads, [&](int thread) {
    FlushDenormals flush;
    double sum = 0;
    for (size_t t = 0; t < targets.size(); ++t)
      sum += updateShare(t, gradient, step, thread, numThreads);
    squares[thread] = sum;
  });
  gradient.releaseRows();
  return std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
}

} // namespace espalier
