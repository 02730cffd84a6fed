// Learners, after Fong, Spivak and Tuyéras (Backprop as Functor, 2019), and the
// ways to compose them.

#ifndef ESPALIER_LEARNERS_LEARNER_H
#define ESPALIER_LEARNERS_LEARNER_H

#include "espalier/Support/Error.h"
#include "espalier/learn.h"

#include <memory>
#include <span>
#include <vector>

namespace espalier::learn {

using Rows = espalier_rows;
using Batch = espalier_batch;

/// An error, with the status that the C API gives it.
class Refusal : public Error {
public:
  Refusal(espalier_status status, const std::string &diagnostic)
      : Error(diagnostic), status(status) {}
  espalier_status status;
};

inline espalier_status statusOf(const std::exception &error) {
  const auto *refusal = dynamic_cast<const Refusal *>(&error);
  return refusal ? refusal->status : ESPALIER_ERROR;
}

/// Throws ESPALIER_BAD_ARGUMENT.
[[noreturn]] inline void refuse(const std::string &cause) {
  throw Refusal(ESPALIER_BAD_ARGUMENT, "error: " + cause);
}

inline std::span<const double> valuesOf(const Rows &rows) {
  return {rows.values, size_t(rows.count * rows.width)};
}

/// Rows that own their memory, and keep it from step to step.
class Matrix {
public:
  /// Makes it all zeros.
  void reset(int64_t numRows, int64_t rowWidth);
  /// Makes it a copy of some of the columns.
  void slice(const Rows &from, int64_t begin, int64_t numColumns);

  double *row(int64_t r) { return elements.data() + r * width; }
  std::span<double> values() { return elements; }
  Rows view() const { return {count, width, elements.data()}; }

private:
  int64_t count = 0, width = 0;
  std::vector<double> elements;
};

enum class ErrorKind : uint8_t {
  Quadratic = ESPALIER_QUADRATIC,
  CrossEntropy = ESPALIER_CROSS_ENTROPY
};

enum class Purpose : uint8_t {
  Output = ESPALIER_FOR_OUTPUT,
  Request = ESPALIER_FOR_REQUEST,
  Update = ESPALIER_FOR_UPDATE
};

/// See `espalier_signature`.
struct Signature {
  std::string name;
  int64_t inputs = 0, outputs = 0, targets = 0;
  ErrorKind error = ErrorKind::Quadratic;
  bool average = false, readsContext = false, keepsRows = true;
};

/// Holds the state of one step. A learner that appears twice in a composite has
/// a clone for each place, and the clones share its parameters. The methods are
/// those of `espalier_learner_methods`, but throw.
class Learner {
public:
  struct Reply {
    Rows request;
    double error; ///< The sum over the examples.
  };

  explicit Learner(Signature signature) : signature(std::move(signature)) {}
  Learner(const Learner &) = delete;
  virtual ~Learner() = default;

  virtual std::unique_ptr<Learner> clone() const = 0;
  virtual Rows forward(const Batch &batch, Purpose purpose,
                       const Rows &input) = 0;
  virtual Reply backward(const Rows &target) = 0;
  virtual void commit() noexcept {}
  /// The same for all clones of a model's learner, which find their data in a
  /// batch by it.
  virtual const void *origin() const { return nullptr; }

  /// Throws a fault that names this learner.
  [[noreturn]] void fail(const std::string &cause,
                         espalier_status status = ESPALIER_ERROR) const;
  /// Refuses rows of another width, or with no values. `what` names them.
  void checkWidth(const Rows &rows, int64_t width, const char *what) const;

  const Signature signature;
};

/// `first >> second`.
std::unique_ptr<Learner> sequence(std::unique_ptr<Learner> first,
                                  std::unique_ptr<Learner> second);
/// `left | right`.
std::unique_ptr<Learner> parallel(std::unique_ptr<Learner> left,
                                  std::unique_ptr<Learner> right);

struct Outcome {
  Rows output = {}, request = {};
  double error = 0; ///< The mean over the examples.
};

/// Runs forward, then backward and the update if `purpose` calls for them. The
/// batch, the input and the target may each be null.
Outcome runStep(Learner &learner, Purpose purpose, const Batch *batch,
                const Rows *input, const Rows *target);

} // namespace espalier::learn

#endif
