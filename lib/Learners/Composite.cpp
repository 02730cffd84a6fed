// Learners in sequence and side by side. A composite knows its parts only by
// their outputs and their requests.

#include "espalier/Learners/Learner.h"

#include "espalier/Support/Text.h"

#include <algorithm>

namespace espalier::learn {
namespace {

using Parts = std::vector<std::unique_ptr<Learner>>;

class Composite : public Learner {
public:
  Composite(Signature signature, Parts parts)
      : Learner(std::move(signature)), parts(std::move(parts)) {}

  void commit() noexcept final {
    for (const std::unique_ptr<Learner> &part : parts)
      part->commit();
  }

  Parts parts;

protected:
  Parts cloneParts() const {
    Parts copies;
    copies.reserve(parts.size());
    for (const std::unique_ptr<Learner> &part : parts)
      copies.push_back(part->clone());
    return copies;
  }

  /// Calls `use` with a part. Parts may share a name, so the message of a fault
  /// also gives the part's number.
  template <typename Use>
  auto withPart(size_t i, Use use) const {
    try {
      return use(*parts[i]);
    } catch (const Refusal &fault) {
      throw Refusal(fault.status, std::string(fault.what()) +
                                      "\nnote: in part " +
                                      std::to_string(i + 1) + " of " +
                                      printable(signature.name));
    }
  }
};

class Sequence final : public Composite {
public:
  using Composite::Composite;

  std::unique_ptr<Learner> clone() const override {
    return std::make_unique<Sequence>(signature, cloneParts());
  }

  Rows forward(const Batch &batch, Purpose purpose,
               const Rows &input) override {
    Rows rows = input;
    for (size_t i = 0; i < parts.size(); ++i)
      rows = withPart(
          i, [&](Learner &part) { return part.forward(batch, purpose, rows); });
    return rows;
  }

  /// Each part's request is the target of the part before it.
  Reply backward(const Rows &target) override {
    Reply whole = {target, 0};
    for (size_t i = parts.size(); i-- > 0;) {
      Reply reply = withPart(
          i, [&](Learner &part) { return part.backward(whole.request); });
      whole.request = reply.request;
      if (i + 1 == parts.size())
        whole.error = reply.error;
    }
    return whole;
  }
};

class Parallel final : public Composite {
public:
  using Composite::Composite;

  std::unique_ptr<Learner> clone() const override {
    return std::make_unique<Parallel>(signature, cloneParts());
  }

  Rows forward(const Batch &batch, Purpose purpose,
               const Rows &input) override {
    split(input, &Signature::inputs, inputs);
    results.resize(parts.size());
    auto run = [&](size_t i) {
      results[i] = withPart(i, [&](Learner &part) {
        return part.forward(batch, purpose, inputs[i].view());
      });
    };
    // A bias has no input that says how many rows to give. So it runs last, and
    // gives as many as the other parts did.
    auto follows = [&](size_t i) {
      return parts[i]->signature.inputs == 0 && parts[i]->signature.keepsRows;
    };
    int64_t count = input.count;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (follows(i))
        continue;
      run(i);
      if (results[i].width > 0)
        count = results[i].count;
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!follows(i))
        continue;
      inputs[i].reset(count, 0);
      run(i);
    }
    return join(count, signature.outputs, output);
  }

  Reply backward(const Rows &target) override {
    split(target, &Signature::targets, targets);
    double error = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      Reply reply = withPart(
          i, [&](Learner &part) { return part.backward(targets[i].view()); });
      results[i] = reply.request;
      error += reply.error;
    }
    return {join(numInputRows(), signature.inputs, request), error};
  }

private:
  int64_t numInputRows() const {
    for (const Matrix &piece : inputs)
      if (piece.view().width > 0)
        return piece.view().count;
    return 0;
  }

  void split(const Rows &whole, int64_t Signature::*width,
             std::vector<Matrix> &pieces) const {
    pieces.resize(parts.size());
    int64_t begin = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      pieces[i].slice(whole, begin, parts[i]->signature.*width);
      begin += parts[i]->signature.*width;
    }
  }

  Rows join(int64_t count, int64_t width, Matrix &whole) const {
    whole.reset(count, width);
    int64_t begin = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      const Rows &piece = results[i];
      if (piece.width == 0)
        continue;
      if (piece.count != count)
        fail("parts side by side must have as many rows as each other, but " +
             printable(parts[i]->signature.name) + " has " +
             std::to_string(piece.count) + " and another has " +
             std::to_string(count));
      for (int64_t r = 0; r < count; ++r)
        std::copy_n(piece.values + r * piece.width, piece.width,
                    whole.row(r) + begin);
      begin += piece.width;
    }
    return whole.view();
  }

  std::vector<Matrix> inputs, targets; ///< By part.
  std::vector<Rows> results;           ///< By part: its output, or its request.
  Matrix output, request;
};

/// Both ways of composing are associative, so a long chain is one flat list.
template <typename Kind>
void append(Parts &parts, std::unique_ptr<Learner> learner) {
  if (auto *same = dynamic_cast<Kind *>(learner.get()))
    std::ranges::move(same->parts, std::back_inserter(parts));
  else
    parts.push_back(std::move(learner));
}

template <typename Kind>
std::unique_ptr<Learner> compose(Signature signature, const char *sign,
                                 std::unique_ptr<Learner> f,
                                 std::unique_ptr<Learner> g) {
  constexpr size_t longestName = 160;
  signature.error = f->signature.error;
  signature.average = f->signature.average;
  signature.readsContext =
      f->signature.readsContext || g->signature.readsContext;
  signature.keepsRows = f->signature.keepsRows && g->signature.keepsRows;
  Parts parts;
  append<Kind>(parts, std::move(f));
  append<Kind>(parts, std::move(g));
  std::string &name = signature.name;
  for (const std::unique_ptr<Learner> &part : parts) {
    name += name.empty() ? "(" : sign;
    if (name.size() + part->signature.name.size() > longestName) {
      name += "...";
      break;
    }
    name += part->signature.name;
  }
  name += ")";
  return std::make_unique<Kind>(std::move(signature), std::move(parts));
}

[[noreturn]] void refuse(const Signature &f, const char *sign,
                         const Signature &g, const std::string &cause) {
  learn::refuse("cannot compose " + printable(f.name) + sign +
                printable(g.name) + ": " + cause);
}

void checkErrors(const Signature &f, const char *sign, const Signature &g) {
  auto nameOf = [](ErrorKind kind) -> std::string {
    return kind == ErrorKind::Quadratic ? "quadratic" : "cross_entropy";
  };
  if (f.error != g.error)
    refuse(f, sign, g,
           "the first has the error " + nameOf(f.error) + " and the second " +
               nameOf(g.error) + "; give every part the same error");
}

} // namespace

std::unique_ptr<Learner> sequence(std::unique_ptr<Learner> first,
                                  std::unique_ptr<Learner> second) {
  constexpr const char *sign = " >> ";
  const Signature &f = first->signature, &g = second->signature;
  if (f.targets != f.outputs)
    refuse(f, sign, g,
           "the first ends with a loss, so nothing can follow it; give its "
           "learner an output");
  if (f.outputs != g.inputs)
    refuse(f, sign, g,
           "the first has an output of width " + std::to_string(f.outputs) +
               ", but the second has an input of width " +
               std::to_string(g.inputs));
  checkErrors(f, sign, g);
  if (f.average != g.average)
    refuse(f, sign, g,
           "only one of them averages; give every part the same 'average'");
  Signature whole = {
      .inputs = f.inputs, .outputs = g.outputs, .targets = g.targets};
  return compose<Sequence>(whole, sign, std::move(first), std::move(second));
}

std::unique_ptr<Learner> parallel(std::unique_ptr<Learner> left,
                                  std::unique_ptr<Learner> right) {
  constexpr const char *sign = " | ";
  const Signature &f = left->signature, &g = right->signature;
  checkErrors(f, sign, g);
  if (f.average || g.average)
    refuse(f, sign, g,
           "a learner with 'average' composes with >> only, since each side "
           "would divide by its own width");
  Signature whole = {.inputs = f.inputs + g.inputs,
                     .outputs = f.outputs + g.outputs,
                     .targets = f.targets + g.targets};
  return compose<Parallel>(whole, sign, std::move(left), std::move(right));
}

} // namespace espalier::learn
