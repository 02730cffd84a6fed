// Storage for parameters and gradients, and the parameters' initial values.

#include "espalier/Runtime/Parameters.h"

#include "espalier/Runtime/LongSums.h"
#include "espalier/Support/Random.h"

#include <bit>
#include <cstring>
#include <utility>

namespace espalier {
namespace {

using Noise = ParameterDecl::Noise;

std::vector<Shape> shapesOf(const Schema &schema,
                            std::span<const int64_t> vocabularySizes) {
  std::vector<Shape> shapes;
  for (const ParameterDecl &decl : schema.parameters) {
    shapes.push_back(decl.shape);
    if (decl.tableVocabulary >= 0)
      shapes.back()[0] = vocabularySizes[decl.tableVocabulary];
  }
  return shapes;
}

/// Repeats a pattern for ever, without a division for each element.
class Cycle {
public:
  Cycle(std::span<const double> pattern, double ifEmpty)
      : pattern(pattern), ifEmpty(ifEmpty) {}

  double next() {
    if (place == pattern.size())
      place = 0;
    return pattern.empty() ? ifEmpty : pattern[place++];
  }

private:
  std::span<const double> pattern;
  double ifEmpty;
  size_t place = 0;
};

/// One random term of an initial value.
class NoiseSource {
public:
  NoiseSource(const Noise &noise, const Shape &shape, Random random)
      : normal(noise.kind == Noise::Kind::Normal), a(noise.a), b(noise.b),
        scale(noise.scale, 1), random(random) {
    if (noise.kind != Noise::Kind::Glorot)
      return;
    size_t rank = shape.size();
    int64_t fans =
        (rank > 0 ? shape[rank - 1] : 1) + (rank > 1 ? shape[rank - 2] : 1);
    b = std::sqrt(6.0 / double(fans));
    a = -b;
  }

  double next() {
    return scale.next() *
           (normal ? a * random.normal() : a + (b - a) * random.uniform());
  }

private:
  bool normal;
  double a, b;
  Cycle scale;
  Random random;
};

} // namespace

Parameters::Parameters(const Schema &schema,
                       std::span<const int64_t> vocabularySizes)
    : Parameters(schema, shapesOf(schema, vocabularySizes)) {}

Parameters::Parameters(const Schema &schema, std::vector<Shape> allShapes)
    : model(&schema), shapes(std::move(allShapes)) {
  for (size_t p = 0; p < shapes.size(); ++p) {
    int64_t elements = 1;
    for (int64_t size : shapes[p])
      elements = saturatingProduct(elements, size);
    arrays.emplace_back(elements, schema.precision,
                        "the parameter " + schema.parameters[p].name);
    views.push_back({arrays[p].at(), shapes[p].empty() ? 1 : shapes[p][0]});
  }
}

Parameters Parameters::clone() const {
  Parameters copy(*model, shapes);
  copy.assign(*this);
  return copy;
}

void Parameters::assign(const Parameters &other) {
  for (int p = 0; p < size(); ++p)
    edit(p).assign(other.values(p).at(), other.values(p).precision());
}

void Parameters::takeMemory(int p, Parameters &other) {
  other.edit(p).assign(values(p).at(), values(p).precision());
  std::swap(edit(p), other.arrays[p]);
  std::swap(views[p], other.views[p]);
}

void Parameters::initialize(uint64_t seed) {
  for (int p = 0; p < size(); ++p) {
    const ParameterDecl &decl = model->parameters[p];
    std::vector<NoiseSource> sources;
    sources.reserve(decl.noise.size());
    for (const Noise &noise : decl.noise)
      sources.emplace_back(noise, shapes[p],
                           Random(seed, "param " + decl.name, sources.size()));
    Cycle initial(decl.initial, 0);
    Reals &array = edit(p);
    for (int64_t i = 0; i < array.size(); ++i) {
      double value = initial.next();
      for (NoiseSource &source : sources)
        value += source.next();
      array.set(i, value);
    }
  }
}

Gradients::Gradients(const Parameters &parameters, std::span<const int> wanted,
                     Memory::Use dense)
    : parameters(parameters), storage(parameters.size()),
      views(parameters.size()) {
  const Schema &schema = parameters.schema();
  for (int p : wanted) {
    Storage &own = storage[p];
    bool table = parameters.isTable(p);
    own.values = Reals(parameters.values(p).size(), schema.precision,
                       "the gradient of " + schema.parameters[p].name,
                       table ? Memory::Use::Sparse : dense);
    if (table) {
      own.slotOfRow.assign(parameters.shape(p)[0], -1);
      own.rowOfSlot.resize(own.slotOfRow.size());
    }
    views[p] = {own.values.at(), own.slotOfRow.data(), own.rowOfSlot.data(), 0};
  }
}

double Gradients::get(int p, int64_t i) const {
  if (!parameters.isTable(p))
    return values(p).get(i);
  int64_t rowSize = parameters.rowSize(p);
  int32_t slot = storage[p].slotOfRow[i / rowSize];
  return slot < 0 ? 0 : values(p).get(slot * rowSize + i % rowSize);
}

bool Gradients::expect(int64_t terms) {
  termsSoFar += terms;
  if (!isLongSum(parameters.schema().precision, termsSoFar))
    return false;
  keepResidues();
  return true;
}

bool Gradients::expectOuterSums(int64_t terms, int64_t ranges) {
  tilesSoFar += terms / abi::fewestTermsOfTile + ranges;
  return isLongSum(parameters.schema().precision,
                   tilesSoFar + abi::mostTermsOfTile);
}

void Gradients::keepResidues() {
  for (int p = 0; p < parameters.size(); ++p) {
    Reals &values = storage[p].values, &residues = storage[p].residues;
    if (residues.size() == values.size())
      continue;
    residues =
        Reals(values.size(), values.precision(),
              "the gradient of " + parameters.schema().parameters[p].name,
              Memory::Use::Sparse);
    views[p].toResidues =
        distanceInFloats(std::bit_cast<uint64_t>(values.at()),
                         std::bit_cast<uint64_t>(residues.at()));
  }
  residuesInUse = true;
}

void Gradients::releaseRows() {
  termsSoFar = tilesSoFar = 0;
  if (std::exchange(residuesInUse, false))
    for (int p = 0; p < parameters.size(); ++p)
      if (const Reals &residues = storage[p].residues; residues.size())
        std::memset(residues.at(), 0,
                    parameters.isTable(p)
                        ? views[p].numSlots * parameters.rowSize(p) *
                              sizeof(float)
                        : residues.bytes());
  for (abi::Gradient &view : views) {
    for (int64_t slot = 0; slot < view.numSlots; ++slot)
      view.slotOfRow[view.rowOfSlot[slot]] = -1;
    view.numSlots = 0;
  }
}

void Gradients::clear() {
  releaseRows();
  for (int p = 0; p < parameters.size(); ++p)
    if (views[p].values && !parameters.isTable(p))
      std::memset(views[p].values, 0, values(p).bytes());
}

} // namespace espalier
