// Turns `@` and `einsum` into contractions of two operands.

#include "Builder.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace espalier::frontend {
namespace {

/// A tensor with a letter for each axis.
struct Term {
  std::string letters;
  Value value;
};

bool has(StringRef letters, char letter) { return letters.contains(letter); }

/// Multiplies terms whose letters have known sizes, a pair at a time.
class Product {
public:
  Product(Builder &builder, std::vector<Term> terms, std::string result)
      : builder(builder), terms(std::move(terms)), result(std::move(result)) {
    for (const Term &term : this->terms)
      for (auto [letter, size] : llvm::zip(term.letters, term.value.shape()))
        if (int64_t first = sizes.try_emplace(letter, size).first->second;
            first != size)
          throw Error(builder.here, "einsum's letter '", letter, "' has size ",
                      first, " in one place and ", size, " in another");
  }

  Value emit() {
    for (size_t i = 0; i < terms.size(); ++i) {
      takeDiagonals(terms[i]);
      sumOut(terms[i], neededAfter(i, i));
    }
    while (terms.size() > 1) {
      auto [i, j] = cheapestPair();
      terms[i] = contract(terms[i], terms[j],
                          terms.size() == 2 ? result : neededAfter(i, j));
      terms.erase(terms.begin() + static_cast<ptrdiff_t>(j));
    }
    return arrange(terms.front(), result);
  }

private:
  Shape shapeOf(StringRef letters) {
    Shape shape;
    for (char letter : letters)
      shape.push_back(sizes[letter]);
    return shape;
  }

  Value arrange(const Term &term, StringRef letters) {
    Shape axes;
    for (char letter : term.letters)
      axes.push_back(static_cast<int64_t>(letters.find(letter)));
    return builder.spread(term.value, shapeOf(letters), axes);
  }

  /// The letters of two terms that the result or another term has.
  std::string neededAfter(size_t i, size_t j) const {
    std::string others = result, needed;
    for (size_t k = 0; k < terms.size(); ++k)
      if (k != i && k != j)
        others += terms[k].letters;
    for (char letter : terms[i].letters + terms[j].letters)
      if (has(others, letter) && !has(needed, letter))
        needed += letter;
    return needed;
  }

  /// The pair with the smallest product. Of equals, one that contracts a last
  /// axis is a plain matrix product.
  std::pair<size_t, size_t> cheapestPair() {
    std::tuple<int64_t, bool, size_t, size_t> best{INT64_MAX, true, 0, 1};
    for (size_t i = 0; i < terms.size(); ++i)
      for (size_t j = i + 1; j < terms.size(); ++j) {
        builder.spend(1);
        std::string kept = neededAfter(i, j);
        StringRef longer =
            terms[terms[i].letters.size() < terms[j].letters.size() ? j : i]
                .letters;
        bool keepsLast = longer.empty() || has(kept, longer.back());
        best = std::min(best, {elementsOf(shapeOf(kept)), keepsLast, i, j});
      }
    return {std::get<2>(best), std::get<3>(best)};
  }

  /// Leaves each letter once. In an n by n matrix that is flattened, padded and
  /// cut into rows of n + 1, the diagonal is the first column.
  void takeDiagonals(Term &term) {
    for (size_t i = 0; i < term.letters.size();) {
      char letter = term.letters[i];
      size_t j = term.letters.find(letter, i + 1);
      if (j == std::string::npos) {
        ++i;
        continue;
      }
      std::string others = term.letters;
      others.erase(j, 1).erase(i, 1);
      auto rank = static_cast<int64_t>(others.size());
      Shape axes;
      for (size_t k = 0, next = 0; k < term.letters.size(); ++k)
        axes.push_back(k == i   ? rank
                       : k == j ? rank + 1
                                : static_cast<int64_t>(next++));
      auto ending = [&](const Shape &last) {
        Shape shape = shapeOf(others);
        llvm::append_range(shape, last);
        return shape;
      };
      int64_t n = sizes[letter];
      Value flat = builder.reshape(
          builder.spread(term.value, ending({n, n}), axes), ending({n * n}));
      Value padded =
          builder.concat({flat, Value::ofReal(0, ending({n}))}, rank);
      term = {others + letter,
              builder.index(builder.reshape(padded, ending({n, n + 1})),
                            rank + 1, Value::ofInteger(0))};
    }
  }

  void sumOut(Term &term, StringRef needed) {
    Shape axes;
    std::string kept;
    for (auto [axis, letter] : llvm::enumerate(term.letters))
      if (has(needed, letter))
        kept += letter;
      else
        axes.push_back(static_cast<int64_t>(axis));
    term = {kept, builder.collapse(tree::Combiner::Sum, term.value, axes)};
  }

  Term contract(const Term &lhs, const Term &rhs, const std::string &kept) {
    Type type = Type::real(shapeOf(kept));
    builder.checkShape(type.shape);
    std::string all = kept;
    for (char letter : lhs.letters)
      if (!has(all, letter))
        all += letter;
    constexpr int64_t mostFolded = limits::constantElements / 8;
    if (lhs.value.isConstant() && rhs.value.isConstant() &&
        all.size() <= limits::rank && elementsOf(shapeOf(all)) <= mostFolded) {
      Term product{all, builder.binary(Binary::Multiply, arrange(lhs, all),
                                       arrange(rhs, all))};
      sumOut(product, kept);
      return product;
    }
    mlir::Value left = builder.ir(lhs.value), right = builder.ir(rhs.value);
    return {kept, Value::ofIR(
                      type, builder.create<tree::ContractOp>(
                                builder.irType(type),
                                text(lhs.letters, ",", rhs.letters, "->", kept),
                                left, right))};
  }

  Builder &builder;
  std::vector<Term> terms;
  std::string result;
  std::map<char, int64_t> sizes;
};

Shape batchOf(const Value &operand) {
  return ArrayRef(operand.shape())
      .drop_back(std::min<size_t>(operand.rank(), 2))
      .vec();
}

/// An operand of `@`, without the batch axes along which it is broadcast.
Term matmulTerm(Builder &builder, const Value &operand, const Shape &batch,
                StringRef matrix, char vector) {
  if (operand.rank() == 1)
    return {{vector}, operand};
  Shape shape;
  std::string letters;
  size_t axis = batch.size() - (operand.rank() - 2);
  for (int64_t size : batchOf(operand)) {
    if (size == batch[axis]) {
      shape.push_back(size);
      letters += static_cast<char>('p' + axis);
    }
    ++axis;
  }
  llvm::append_range(shape, ArrayRef(operand.shape()).take_back(2));
  return {letters + matrix.str(), builder.reshape(operand, shape)};
}

/// As in NumPy: the letters that stand once, in order.
std::string implicitResult(StringRef inputs) {
  std::string result;
  for (char letter : inputs)
    if (letter != ',' && inputs.count(letter) == 1)
      result += letter;
  llvm::sort(result);
  return result;
}

} // namespace

Value Builder::matmul(const Value &lhs, const Value &rhs) {
  auto mismatch = [&](const std::string &why) {
    return Error(here, "cannot multiply ", lhs.type, " by ", rhs.type, why);
  };
  if (lhs.rank() == 0 || rhs.rank() == 0)
    throw mismatch(" with @; use * for a scalar");
  int64_t rows = rhs.shape()[rhs.rank() == 1 ? 0 : rhs.rank() - 2];
  if (lhs.shape().back() != rows)
    throw mismatch(text("; the inner sizes, ", lhs.shape().back(), " and ",
                        rows, ", must be equal"));
  std::optional<Shape> batch = commonShape(batchOf(lhs), batchOf(rhs));
  if (!batch)
    throw mismatch("; their leading axes do not broadcast");

  std::string result;
  for (size_t axis = 0; axis < batch->size(); ++axis)
    result += static_cast<char>('p' + axis);
  result += text(lhs.rank() > 1 ? "i" : "", rhs.rank() > 1 ? "k" : "");
  return Product(*this,
                 {matmulTerm(*this, lhs, *batch, "ij", 'j'),
                  matmulTerm(*this, rhs, *batch, "jk", 'j')},
                 result)
      .emit();
}

Value Builder::einsum(StringRef spec, ArrayRef<Value> operands) {
  std::string compact = spec.str();
  llvm::erase(compact, ' ');
  auto [inputs, output] = StringRef(compact).split("->");
  if (!llvm::all_of(output, llvm::isAlpha) || !llvm::all_of(inputs, [](char c) {
        return llvm::isAlpha(c) || c == ',';
      }))
    throw Error(here,
                "einsum takes a letter for every axis, as in "
                "\"ij,j->i\"; found \"",
                spec, "\"");
  llvm::SmallVector<StringRef> groups;
  inputs.split(groups, ',');
  if (groups.size() != operands.size())
    throw Error(here, "\"", spec, "\" names ",
                counted(std::ssize(groups), "operand"),
                ", but einsum is given ", operands.size());

  std::vector<Term> terms;
  for (auto [letters, operand] : llvm::zip(groups, operands)) {
    if (letters.size() != operand.rank())
      throw Error(here, "einsum's \"", letters, "\" does not fit ",
                  operand.type, "; it needs ",
                  counted(std::ssize(operand.shape()), "letter"));
    terms.push_back({letters.str(), toReal(operand)});
  }
  for (char letter : output)
    if (output.count(letter) > 1 || !has(inputs, letter))
      throw Error(here, "einsum's letter '", letter,
                  "' must stand in an operand, and once in the result");
  return Product(*this, std::move(terms),
                 StringRef(compact).contains("->") ? output.str()
                                                   : implicitResult(inputs))
      .emit();
}

} // namespace espalier::frontend
