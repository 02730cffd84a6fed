// Evaluates constants, applies `-D` and stored values, and writes constants and
// options as the command line would take them.

#include "Declarations.h"

#include <charconv>
#include <cmath>

namespace espalier::frontend {

static std::string spell(double number) {
  if (std::isnan(number))
    return "0.0 / 0.0";
  char digits[32];
  std::string result(digits,
                     std::to_chars(digits, std::end(digits), number).ptr);
  return result.find_first_of(".en") == std::string::npos ? result + ".0"
                                                          : result;
}

static void spell(const Value &value, ArrayRef<int64_t> shape, size_t &next,
                  std::string &out) {
  if (shape.empty()) {
    out += spell(value.element(next++));
    return;
  }
  for (int64_t i = 0; i < shape.front(); ++i) {
    out += i == 0 ? "[" : ", ";
    spell(value, shape.drop_front(), next, out);
  }
  out += "]";
}

/// Text that parses back to exactly this constant.
static std::string spell(const Value &value) {
  if (value.type.kind == Type::Bool)
    return *value.integer ? "true" : "false";
  if (value.integer)
    return value.integer == INT64_MIN ? text(INT64_MIN + 1, " - 1")
                                      : text(*value.integer);
  std::string result;
  size_t next = 0;
  spell(value, value.shape(), next, result);
  return result;
}

/// A larger constant is computed again from its definition.
static bool isWorthStoring(const Value &value) {
  constexpr int64_t mostStored = 1 << 16;
  return elementsOf(value.shape()) <= mostStored;
}

static bool isSameConstant(const Value &a, const Value &b) {
  return isWorthStoring(a) && isWorthStoring(b) && spell(a) == spell(b);
}

static void checkConstantType(const Value &value, Position at) {
  if (!value.type.isNumber() && value.type.kind != Type::Bool)
    throw Error(at, "a constant is a number, a bool or an array, not ",
                value.type);
}

Value Declarations::overridden(const Global &constant, const Value &declared,
                               StringRef given, StringRef source) {
  try {
    Value value = evaluator.evaluateConstant(parseValue(given, model),
                                             /*inPrelude=*/true);
    checkConstantType(value, {});
    bool isBool = declared.type.kind == Type::Bool;
    if (isBool != (value.type.kind == Type::Bool))
      throw Error({}, "expected ", isBool ? "true or false" : "a number",
                  ", found ", value.type);
    return builder.tryConvert(value, declared.type).value_or(value);
  } catch (const Error &error) {
    throw Error(constant.name.at, source, " gives '", constant.name.text,
                "' a bad value: ", error.message);
  }
}

const Value &Declarations::valueOf(Global &constant) {
  if (!constant.value) {
    if (constant.evaluating)
      throw Error(builder.here, "'", constant.name.text,
                  "' is defined in terms of itself")
          .withNote(constant.name.at, "its definition is here");
    llvm::SaveAndRestore<bool> evaluating(constant.evaluating, true);
    llvm::SaveAndRestore<bool> outer(readChanged, false);
    auto placed = builder.placeAt(constant.name.at);
    Value value = evaluate(*constant.constant->value);
    checkConstantType(value, constant.constant->value->at);

    // `-D` wins over a weights file's value. That value is also dropped if `-D`
    // changed a constant that this one is computed from.
    auto defined = options.defines.find(constant.name.text.str());
    auto stored = options.storedConstants.find(constant.name.text.str());
    bool isDefined = defined != options.defines.end();
    bool isStored = stored != options.storedConstants.end();
    Value written = value;
    if (isDefined)
      value = overridden(constant, value, defined->second, "-D");
    else if (isStored && !readChanged)
      value = overridden(constant, value, stored->second, "the weights file");
    bool isAsWritten =
        (!isDefined && !isStored) || isSameConstant(value, written);
    constant.changed = isStored ? (isDefined || readChanged) &&
                                      !(isWorthStoring(value) &&
                                        spell(value) == stored->second)
                                : readChanged || !isAsWritten;
    if (isDefined || !isAsWritten)
      overriddenNames.push_back(constant.name.text.str());
    constant.value = value;
  }
  readChanged |= constant.changed;
  return *constant.value;
}

void Declarations::checkDefines() {
  std::vector<StringRef> names;
  names.reserve(model.constants.size());
  for (const ConstSyntax &constant : model.constants)
    names.push_back(constant.name.text);
  for (const auto &[name, value] : options.defines)
    if (!llvm::is_contained(names, name))
      throw Error(names.empty() ? builder.here
                                : model.constants.front().name.at,
                  "-D sets '", name, "', which is not a const of this model",
                  suggest(name, names,
                          names.empty() ? "; it has none"
                                        : "; it has " + listOf(names)));
}

mlir::DictionaryAttr Declarations::describeConstants() {
  mlir::NamedAttrList all;
  for (const ConstSyntax &constant : model.constants) {
    const Value &value = valueOf(globals[constant.name.text]);
    auto defined = options.defines.find(constant.name.text.str());
    if (isWorthStoring(value)) {
      // Writing a number costs much more than computing it.
      constexpr int64_t costOfText = 16;
      builder.spendElements(costOfText * elementsOf(value.shape()));
      all.append(constant.name.text, builder.ops.getStringAttr(spell(value)));
    } else if (defined != options.defines.end()) {
      all.append(constant.name.text,
                 builder.ops.getStringAttr(defined->second));
    }
  }
  return all.empty() ? nullptr : all.getDictionary(builder.ops.getContext());
}

std::string Declarations::optionText(const OptionSyntax &option) {
  const ExprSyntax &expr = *option.value;
  if (expr.kind == ExprSyntax::Name) {
    auto global = globals.find(expr.text);
    if (global == globals.end() || !global->second.constant)
      return expr.text.str();
  }
  Value value = evaluate(expr);
  if (value.type.kind == Type::String)
    return value.name.str();
  if (!value.type.isScalar() && value.type.kind != Type::Bool)
    throw Error(expr.at,
                "an option is a number, a bool, a name or a string, "
                "not ",
                value.type);
  return spell(value);
}

mlir::DictionaryAttr
Declarations::describeOptions(ArrayRef<OptionSyntax> list) {
  mlir::NamedAttrList all;
  for (const OptionSyntax &option : list)
    if (all.set(option.name.text,
                builder.ops.getStringAttr(optionText(option))))
      throw Error(option.name.at, "'", option.name.text,
                  "' is set twice; keep one");
  return all.empty() ? nullptr : all.getDictionary(builder.ops.getContext());
}

} // namespace espalier::frontend
