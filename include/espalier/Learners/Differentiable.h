// Makes a learner from a step size, an error function, and any function that
// has a backward pass.

#ifndef ESPALIER_LEARNERS_DIFFERENTIABLE_H
#define ESPALIER_LEARNERS_DIFFERENTIABLE_H

#include "espalier/Learners/Learner.h"

namespace espalier::learn {

struct Rule {
  double step = 0;
  ErrorKind error = ErrorKind::Quadratic;
  bool average = false;
  std::string name; ///< Empty, to have the learner describe itself.

  /// The signature of a learner that has a target for each output.
  Signature signature(const std::string &description, int64_t inputs,
                      int64_t outputs) const;
};

class Differentiable : public Learner {
public:
  Rows forward(const Batch &batch, Purpose purpose, const Rows &input) final;
  Reply backward(const Rows &target) override;

protected:
  Differentiable(Signature signature, double step);

  /// Sets the output's size and values.
  virtual void evaluate(const Batch &batch, const Rows &input,
                        Matrix &output) = 0;
  /// `seed` is the error's gradient for the output. Adds its gradient for the
  /// input to `gradient`, which starts as zeros. Keeps its gradient for the
  /// parameters, summed over the rows, for `commit`.
  virtual void pullBack(const Rows &input, const Rows &seed,
                        Matrix &gradient) = 0;

  Purpose purpose() const { return currentPurpose; }
  /// Whether this step will change the parameters.
  bool updates() const {
    return currentPurpose == Purpose::Update && step != 0;
  }
  /// What `commit` multiplies the summed gradient by.
  double rate() const { return step / double(examples); }
  [[noreturn]] void failUpdate(const std::string &parameter) const;

  const double step;
  Matrix request;

private:
  void checkFinite(const Rows &rows, const char *what) const;
  void checkDomain(const Rows &rows, const char *what) const;
  double seedFromLoss();
  double seedFromTarget(const Rows &target);

  Purpose currentPurpose = Purpose::Output;
  int64_t examples = 1;
  Rows lastInput = {};
  Matrix lastOutput, lastSeed;
};

} // namespace espalier::learn

#endif
