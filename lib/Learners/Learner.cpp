// What all learners share: their checks, and the order of a step.

#include "espalier/Learners/Learner.h"

#include "espalier/Support/Text.h"

#include <algorithm>

namespace espalier::learn {

static bool fitsInMemory(int64_t count, int64_t width) {
  return width == 0 || count <= (int64_t(1) << 56) / width;
}

void Matrix::reset(int64_t numRows, int64_t rowWidth) {
  if (!fitsInMemory(numRows, rowWidth))
    throw std::bad_alloc();
  elements.assign(numRows * rowWidth, 0);
  count = numRows;
  width = rowWidth;
}

void Matrix::slice(const Rows &from, int64_t begin, int64_t numColumns) {
  reset(from.count, numColumns);
  for (int64_t r = 0; width > 0 && r < count; ++r)
    std::copy_n(from.values + r * from.width + begin, width, row(r));
}

void Learner::fail(const std::string &cause, espalier_status status) const {
  throw Refusal(status, "error: in the learner " + printable(signature.name) +
                            ": " + cause);
}

void Learner::checkWidth(const Rows &rows, int64_t width,
                         const char *what) const {
  auto refuse = [&](const std::string &cause) {
    fail("the " + std::string(what) + cause, ESPALIER_BAD_ARGUMENT);
  };
  if (rows.width != width)
    refuse(" has width " + std::to_string(rows.width) + ", but must have " +
           std::to_string(width));
  if (rows.count < 0 || !fitsInMemory(rows.count, width))
    refuse(" cannot have " + std::to_string(rows.count) + " rows");
  if (!rows.values && rows.count > 0 && width > 0)
    refuse("'s values are null");
}

static void checkGiven(const Learner &learner, const Rows *rows, int64_t width,
                       const char *what) {
  if (rows)
    learner.checkWidth(*rows, width, what);
  else if (width > 0)
    learner.fail("there is no " + std::string(what) + "; give one of width " +
                     std::to_string(width),
                 ESPALIER_BAD_ARGUMENT);
}

static Batch settleBatch(const Learner &learner, const Batch *given,
                         const Rows *input, const Rows *target) {
  Batch batch = given ? *given : Batch();
  if (batch.num_context < 0 || (batch.num_context > 0 && !batch.context))
    learner.fail("the batch's context is null, or has a negative length",
                 ESPALIER_BAD_ARGUMENT);
  if (batch.examples == 0 && input && (input->width > 0 || !target))
    batch.examples = input->count;
  else if (batch.examples == 0)
    batch.examples = target ? target->count : 1;
  if (batch.examples <= 0)
    learner.fail("the batch has no examples", ESPALIER_BAD_ARGUMENT);
  return batch;
}

Outcome runStep(Learner &learner, Purpose purpose, const Batch *given,
                const Rows *input, const Rows *target) {
  checkGiven(learner, input, learner.signature.inputs, "input");
  if (purpose != Purpose::Output)
    checkGiven(learner, target, learner.signature.targets, "target");
  Batch batch = settleBatch(learner, given, input, target);
  Rows nothing = {batch.examples, 0, nullptr};

  Outcome outcome;
  outcome.output = learner.forward(
      batch, purpose, input && input->width > 0 ? *input : nothing);
  if (purpose == Purpose::Output)
    return outcome;
  Learner::Reply reply = learner.backward(target ? *target : nothing);
  outcome.request = reply.request;
  outcome.error = reply.error / double(batch.examples);
  if (purpose == Purpose::Update)
    learner.commit();
  return outcome;
}

} // namespace espalier::learn
