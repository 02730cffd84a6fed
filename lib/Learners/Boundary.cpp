// Offers this library's learners through `espalier_learner_methods`, and calls
// other libraries' learners through theirs.

#include "espalier/Learners/Boundary.h"

namespace espalier::learn {
namespace {

struct Exported : espalier_learner {
  std::unique_ptr<Learner> learner;
  mutable std::string message;
};

const Exported &exported(const espalier_learner *handle) {
  return *static_cast<const Exported *>(handle);
}

/// Runs `body` on the handle's learner, and turns an exception into a status.
template <typename Body>
espalier_status attempt(const espalier_learner *handle, Body body) noexcept {
  const Exported &self = exported(handle);
  try {
    try {
      body(*self.learner);
      return ESPALIER_OK;
    } catch (const std::bad_alloc &) {
      throw;
    } catch (const std::exception &error) {
      self.message = error.what();
      return statusOf(error);
    }
  } catch (...) {
    self.message = "out of memory"; // So short that it allocates nothing.
    return ESPALIER_OUT_OF_MEMORY;
  }
}

constexpr espalier_learner_methods ownMethods = {
    .clone =
        [](const espalier_learner *self, espalier_learner **copy) {
          return attempt(self, [&](Learner &learner) {
            *copy = exportLearner(learner.clone());
          });
        },
    .destroy = [](espalier_learner *self) { delete &exported(self); },
    .forward =
        [](espalier_learner *self, const Batch *batch, int32_t purpose,
           const Rows *input, Rows *output) {
          return attempt(self, [&](Learner &learner) {
            *output = learner.forward(*batch, Purpose(purpose), *input);
          });
        },
    .backward =
        [](espalier_learner *self, const Rows *target, Rows *request,
           double *error) {
          return attempt(self, [&](Learner &learner) {
            Learner::Reply reply = learner.backward(*target);
            *request = reply.request;
            *error = reply.error;
          });
        },
    .commit = [](espalier_learner *self) { exported(self).learner->commit(); },
    .message =
        [](const espalier_learner *self) {
          return exported(self).message.c_str();
        }};

Signature signatureOf(const espalier_learner &handle) {
  if (handle.abi != ESPALIER_LEARNER_ABI)
    throw Refusal(ESPALIER_ABI_MISMATCH,
                  "error: a learner has ABI " + std::to_string(handle.abi) +
                      ", but this library has " +
                      std::to_string(ESPALIER_LEARNER_ABI) +
                      "; build both with one version of Espalier");
  const espalier_learner_methods *methods = handle.methods;
  const espalier_signature &given = handle.signature;
  if (!methods || !methods->clone || !methods->destroy || !methods->forward ||
      !methods->backward || !methods->commit || !methods->message ||
      !given.name || given.inputs < 0 || given.targets < 0 ||
      given.targets > given.outputs ||
      (given.error != ESPALIER_QUADRATIC &&
       given.error != ESPALIER_CROSS_ENTROPY))
    refuse("a learner needs all of its methods, a name, a known "
           "error, and widths from 0 with no more targets than outputs");
  return {given.name,
          given.inputs,
          given.outputs,
          given.targets,
          ErrorKind(given.error),
          given.average != 0,
          given.reads_context != 0,
          given.keeps_rows != 0};
}

void check(const espalier_learner &handle, espalier_status status) {
  if (status == ESPALIER_OK)
    return;
  const char *message = handle.methods->message(&handle);
  throw Refusal(status, message ? message : "error: a learner failed");
}

class Imported final : public Learner {
public:
  using Handle =
      std::unique_ptr<espalier_learner, void (*)(espalier_learner *)>;

  explicit Imported(Handle held)
      : Learner(signatureOf(*held)), handle(std::move(held)) {}

  std::unique_ptr<Learner> clone() const override {
    return importLearner(*handle);
  }

  Rows forward(const Batch &batch, Purpose purpose,
               const Rows &given) override {
    input = given;
    Rows output = {};
    check(*handle, handle->methods->forward(handle.get(), &batch,
                                            int32_t(purpose), &input, &output));
    checkWidth(output, signature.outputs, "output");
    numOutputRows = output.count;
    return output;
  }

  Reply backward(const Rows &target) override {
    if (target.width > 0 && target.count != numOutputRows)
      fail("the target has " + std::to_string(target.count) +
               " rows, but the output has " + std::to_string(numOutputRows),
           ESPALIER_BAD_ARGUMENT);
    Reply reply = {};
    check(*handle, handle->methods->backward(handle.get(), &target,
                                             &reply.request, &reply.error));
    checkWidth(reply.request, signature.inputs, "request");
    return reply;
  }

  void commit() noexcept override { handle->methods->commit(handle.get()); }

private:
  Handle handle;
  Rows input = {};
  int64_t numOutputRows = 0;
};

} // namespace

espalier_learner *exportLearner(std::unique_ptr<Learner> learner) {
  const Signature &own = learner->signature;
  espalier_learner handle = {ESPALIER_LEARNER_ABI,
                             &ownMethods,
                             learner->origin(),
                             {own.name.c_str(), own.inputs, own.outputs,
                              own.targets, int32_t(own.error), own.average,
                              own.readsContext, own.keepsRows}};
  return new Exported{handle, std::move(learner)};
}

const Learner *ownLearner(const espalier_learner &handle) {
  return handle.methods == &ownMethods ? exported(&handle).learner.get()
                                       : nullptr;
}

std::unique_ptr<Learner> importLearner(const espalier_learner &handle) {
  if (const Learner *own = ownLearner(handle))
    return own->clone();
  signatureOf(handle);
  espalier_learner *copy = nullptr;
  check(handle, handle.methods->clone(&handle, &copy));
  return std::make_unique<Imported>(
      Imported::Handle(copy, handle.methods->destroy));
}

std::unique_ptr<Learner> borrowLearner(espalier_learner &handle) {
  return std::make_unique<Imported>(
      Imported::Handle(&handle, [](espalier_learner *) {}));
}

} // namespace espalier::learn
