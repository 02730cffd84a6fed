// Gradient sums over threads, sparse updates, schedules and the gradient check.

#include "../Runtime/Bag.h"
#include "espalier/Training/Gradient.h"
#include "espalier/Training/Objective.h"
#include "espalier/Training/Trainer.h"

#include <gtest/gtest.h>

namespace espalier {
namespace {

using namespace bag;

class Training : public testing::Test {
protected:
  Training() { model.parameters.initialize(0); }

  static Vocabularies words(const Schema &schema) {
    std::vector<std::string> texts = {"<unk>"};
    while (texts.size() < numWords)
      texts.push_back(std::to_string(texts.size()));
    Vocabularies vocabularies = makeVocabularies(schema);
    vocabularies[0].settle(texts, "a test");
    return vocabularies;
  }

  /// Of the summed loss, by parameter, straight from the dataset.
  std::vector<std::vector<double>> exactGradient(int32_t example,
                                                 int32_t end) const {
    std::vector<double> table(numWords * width), w(width);
    for (int node = data.treeBegin[example]; node < data.treeBegin[end];
         ++node) {
      auto word = valueOf<int64_t>(data, WordColumn, node);
      auto x = valueOf<double>(data, XColumn, node);
      for (int i = 0; i < width; ++i) {
        table[word * width + i] += x * model.parameters.values(W).get(i);
        w[i] += x * model.parameters.values(Table).get(word * width + i);
      }
    }
    return {table, w};
  }

  std::vector<GradientCheck> check() {
    data = randomData(3, 6, 6);
    ThreadPool pool(1);
    GradientOptions options = {request};
    options.request.inputs = {XColumn};
    return checkGradient(model, data, options,
                         differentiate(model, data, options, pool), 0, pool);
  }

  BagModule module;
  Model model{module, words(module.model)};
  Dataset data = randomData(41, 12, 5);
};

TEST_F(Training, ThreadsSumToTheExactGradientBatchAfterBatch) {
  for (int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    Objective objective(model, request, pool);
    Optimizer optimizer(model.parameters, request.parameters,
                        {.kind = OptimizerKind::Sgd, .lr = 0.01}, pool);
    // The last batch has one example, so most threads sit it out.
    forEachBatch(data, 20, [&](std::span<const int32_t> batch) {
      auto exact = exactGradient(batch.front(), batch.back() + 1);
      objective.accumulate(data, batch, 1);
      std::span<const double> squares = objective.finish();
      for (int p : {Table, W}) {
        double sum = 0, worst = 0;
        for (size_t i = 0; i < exact[p].size(); ++i) {
          sum += exact[p][i] * exact[p][i];
          worst = std::max(
              worst, std::abs(objective.gradient().get(p, i) - exact[p][i]));
        }
        EXPECT_LT(worst, 1e-12);
        EXPECT_NEAR(squares[p], sum, 1e-10 * sum);
      }
      optimizer.apply(objective.gradient(), {});
    });
  }
}

TEST_F(Training, RowsThatAreNotReadAreLeftAlone) {
  ThreadPool pool(2);
  Parameters before = model.parameters.clone();
  TrainingOptions options = {.optimizer = {.kind = OptimizerKind::AdamW},
                             .epochs = 2};
  TrainingObserver silent;
  Trainer(model, data, nullptr, options, pool).run(silent);

  std::set<int64_t> read;
  for (int node = 0; node < data.numNodes(); ++node)
    if (data.constructor[node] == Word)
      read.insert(valueOf<int64_t>(data, WordColumn, node));
  for (int64_t i = 0; i < numWords * width; ++i)
    ASSERT_EQ(model.parameters.values(Table).get(i) !=
                  before.values(Table).get(i),
              read.contains(i / width));
}

TEST_F(Training, TheCheckPassesARightGradient) {
  std::vector<GradientCheck> checks = check();
  ASSERT_EQ(checks.size(), 3U);
  for (const GradientCheck &verdict : checks) {
    EXPECT_GT(verdict.checked, 0);
    EXPECT_TRUE(verdict.failures.empty() && verdict.kinks.empty());
  }
}

TEST_F(Training, TheCheckCatchesAGradientThatIsOffByOnePercent) {
  module.only.backward = backward<1>;
  std::vector<GradientCheck> checks = check();
  EXPECT_TRUE(checks[Table].failures.empty());
  EXPECT_EQ(std::ssize(checks[W].failures), checks[W].checked);
}

TEST(Schedule, FollowsItsCurve) {
  using enum Schedule::Kind;
  Schedule cosine = {Cosine, 4};
  EXPECT_DOUBLE_EQ(cosine.factor(0, 0, 10), 0.25);
  EXPECT_DOUBLE_EQ(cosine.factor(4, 0, 10), 1);
  EXPECT_DOUBLE_EQ(cosine.factor(6, 0, 10), 0.75);
  EXPECT_DOUBLE_EQ(Schedule{Linear}.factor(9, 0, 12), 0.25);
  Schedule step = {.kind = Step, .stepSize = 2, .gamma = 0.5};
  EXPECT_DOUBLE_EQ(step.factor(99, 1, 100), 1);
  EXPECT_DOUBLE_EQ(step.factor(99, 5, 100), 0.25);
}

} // namespace
} // namespace espalier
