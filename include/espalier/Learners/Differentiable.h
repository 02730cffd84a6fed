// The functor itself: a step and an error make a learner of any function that
// can pull a gradient back.

#ifndef ESPALIER_LEARNERS_DIFFERENTIABLE_H
#define ESPALIER_LEARNERS_DIFFERENTIABLE_H

#include "espalier/Learners/Learner.h"

namespace espalier::learn {

struct Rule {
  double step = 0;
  ErrorKind error = ErrorKind::Quadratic;
  bool average = false;
  std::string name; ///< Empty, to have the learner describe itself.

  /// Of a learner that has a target for each output.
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
  /// From the gradient of E by the output, adds that by the input to zeros. It
  /// keeps that by the parameters, summed over the rows, for `commit`.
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
