// `match` on a node's constructor, a closed vocabulary's text or an integer.

#include "Translator.h"

#include <set>

namespace espalier::frontend {

struct Translator::Arm {
  const ExprSyntax *syntax = nullptr;
  /// The places of constructors, or the values; none for the `_` of values.
  std::vector<int64_t> cases;
};

int64_t Translator::resolvePattern(const ExprSyntax &pattern,
                                   const Value &subject) {
  const Type &type = subject.type;
  bool closed = type.kind == Type::Text && type.vocabulary->isClosed();
  if (type.kind == Type::Node && pattern.kind == ExprSyntax::Name)
    return type.tree->constructorNamed(pattern);
  if (closed && pattern.kind == ExprSyntax::String)
    return *builder.convert(emit(pattern), type, pattern.at, "the arm").integer;
  if (!type.isInteger() || pattern.kind != ExprSyntax::Integer)
    throw Error(pattern.at, "an arm for ", type, " must be ",
                type.kind == Type::Node ? "a constructor's name"
                : closed                ? "a string in double quotes"
                                        : "an integer",
                " or '_'");
  if (type.isClass() &&
      (pattern.integer < 0 || pattern.integer >= type.classes))
    throw Error(pattern.at, type, " has the values 0 to ", type.classes - 1,
                ", and is never ", pattern.integer);
  return pattern.integer;
}

/// The constructors that the node may have and that no arm names.
static std::vector<int64_t> otherConstructors(const Value &node,
                                              const std::set<int64_t> &named) {
  std::vector<int64_t> others;
  for (unsigned i : node.node.constructors.set_bits())
    if (!named.contains(i))
      others.push_back(i);
  return others;
}

/// A value that no arm names, in the words of the source; or nothing.
static std::string firstMissing(const Value &subject,
                                const std::set<int64_t> &named) {
  const Type &type = subject.type;
  if (type.kind == Type::Node) {
    std::vector<StringRef> names;
    for (int64_t i : otherConstructors(subject, named))
      names.push_back(type.tree->constructors[i].name);
    return listOf(names);
  }
  int64_t value = 0;
  while (named.contains(value))
    ++value;
  if (type.isClass() && value == type.classes)
    return "";
  if (type.kind == Type::Text && type.vocabulary->isClosed())
    return text("\"", (*type.vocabulary->syntax->texts)[value].text, "\"");
  return text(value);
}

std::vector<Translator::Arm> Translator::resolveArms(const ExprSyntax &match,
                                                     const Value &subject) {
  std::vector<Arm> arms;
  std::set<int64_t> named;
  bool takesTheRest = false;
  for (const ExprSyntax *syntax : llvm::drop_begin(match.operands)) {
    if (takesTheRest)
      throw Error(syntax->at, "this arm is never reached; put '_' last");
    Arm &arm = arms.emplace_back(syntax);
    for (const ExprSyntax *pattern : ArrayRef(syntax->operands).drop_back()) {
      takesTheRest |= pattern->kind == ExprSyntax::Wildcard;
      if (pattern->kind == ExprSyntax::Wildcard)
        continue;
      arm.cases.push_back(resolvePattern(*pattern, subject));
      if (!named.insert(arm.cases.back()).second)
        throw Error(pattern->at, "this case already has an arm; remove one");
    }
  }
  if (takesTheRest && subject.type.kind == Type::Node)
    llvm::append_range(arms.back().cases, otherConstructors(subject, named));
  if (std::string missing = firstMissing(subject, named);
      !takesTheRest && !missing.empty())
    throw Error(match.at, "this match has no arm for ", missing,
                "; add one, or end with '_ => ...'");
  return arms;
}

Value Translator::emitArms(const ExprSyntax &match, const Value &subject,
                           ArrayRef<Arm> arms, const Type *wanted) {
  auto deeper = builder.deepen();
  // The arms are split in halves, so that a long match does not nest its
  // branches deeply.
  constexpr size_t longestChain = 8;
  size_t split = arms.size() > longestChain ? arms.size() / 2 : 1;
  bool ofNode = subject.type.kind == Type::Node;
  llvm::SmallBitVector constructors(subject.node.constructors.size());
  Value condition = Value::ofBool(false);
  for (const Arm &arm : arms.take_front(split))
    for (int64_t value : arm.cases)
      if (ofNode)
        constructors.set(value);
      else if (arms.size() > 1)
        condition = builder.either(
            condition, builder.compare("==", subject, Value::ofInteger(value)));

  if (arms.size() == 1) {
    Variables::Scope scope(*context.variables);
    if (ofNode && match[0].kind == ExprSyntax::Name)
      narrow(match[0].text, constructors);
    return emit(*arms.front().syntax->operands.back(), wanted);
  }
  return branch(
      ofNode ? hasConstructor(subject, constructors) : condition,
      [&] { return emitArms(match, subject, arms.take_front(split), wanted); },
      [&] { return emitArms(match, subject, arms.drop_front(split), wanted); },
      wanted, resultPlace(*arms.front().syntax),
      resultPlace(*arms[split].syntax));
}

Value Translator::emitMatch(const ExprSyntax &match, const Type *wanted) {
  Value subject = emit(match[0]);
  if (subject.type.kind != Type::Node && !subject.type.isInteger())
    throw Error(match[0].at,
                "'match' takes a node, an int, a class or a value "
                "of a closed vocabulary, not ",
                subject.type,
                subject.type.isSimple() ? "; use 'if'" : adviceFor(subject));
  return emitArms(match, subject, resolveArms(match, subject), wanted);
}

} // namespace espalier::frontend
