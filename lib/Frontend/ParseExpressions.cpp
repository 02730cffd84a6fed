// Parses expressions, from the loosest operator to the tightest.

#include "Parser.h"

#include <cmath>

namespace espalier::frontend {

static bool isAnyOf(const Token &token, ArrayRef<StringRef> spellings) {
  return token.kind == Token::Symbol &&
         llvm::is_contained(spellings, token.text);
}

Expr *Parser::make(Expr::Kind kind, const Token &token, Operands operands) {
  return &model.expressions.emplace_back(
      Expr{kind, token.at, token.text, 0, 0, std::move(operands)});
}

const Expr &Parser::wholeExpression() {
  const Expr *result = expression();
  if (peek().kind != Token::End)
    throw unexpected("the end of the value");
  return *result;
}

const Expr *Parser::expression() {
  auto nested = nest();
  return joined(Expr::Or, "or", [&] {
    return joined(Expr::And, "and", [&] { return negation(); });
  });
}

const Expr *Parser::joined(Expr::Kind kind, StringRef word,
                           llvm::function_ref<const Expr *()> part) {
  const Expr *first = part();
  if (!peek().is(word))
    return first;
  Expr *result = make(kind, peek(), {first});
  while (accept(word))
    result->operands.push_back(part());
  return result;
}

const Expr *Parser::test() {
  auto nested = nest();
  Expr *result = make(Expr::And, peek());
  std::optional<Position> bareOr;
  auto part = [&] {
    return joined(Expr::Or, "or", [&] {
      const Expr *operand = negation();
      if (peek().is("or"))
        bareOr = peek().at;
      return operand;
    });
  };
  do {
    if (accept("let")) {
      const Token &variable = peek();
      name("a name for the value");
      result->operands.push_back(binding(make(Expr::Name, variable), part));
    } else {
      result->operands.push_back(part());
    }
  } while (accept("and"));
  if (bareOr && result->operands.size() > 1)
    model.warnings.push_back(
        {*bareOr, "in a test each part ends at 'and', so this 'or' binds more "
                  "tightly than the 'and'; add parentheses to say which is "
                  "meant"});
  return result;
}

const Expr *Parser::negation() {
  if (!peek().is("not"))
    return comparison();
  auto nested = nest();
  const Token &word = take();
  return make(Expr::Not, word, {negation()});
}

const Expr *Parser::comparison() {
  const Expr *left = sum();
  if (accept("is")) {
    bool negated = accept("not");
    const Token &constructor = peek();
    name("a constructor's name");
    left = make(Expr::Is, constructor, {left});
    if (negated)
      left = make(Expr::Not, constructor, {left});
  }
  // As in Python, `a < b < c` is `a < b and b < c`.
  const Token &first = peek();
  Operands links;
  while (isAnyOf(peek(), {"==", "!=", "<", "<=", ">", ">="})) {
    const Token &symbol = take();
    const Expr *right = sum();
    links.push_back(make(Expr::Compare, symbol, {left, right}));
    left = right;
  }
  if (links.empty())
    return left;
  return links.size() == 1 ? links.front() : make(Expr::And, first, links);
}

const Expr *Parser::sum() {
  const Expr *left = product();
  while (isAnyOf(peek(), {"+", "-"})) {
    const Token &symbol = take();
    left = make(Expr::Binary, symbol, {left, product()});
  }
  return left;
}

const Expr *Parser::product() {
  const Expr *left = factor();
  while (isAnyOf(peek(), {"*", "/", "//", "%", "@"})) {
    const Token &symbol = take();
    left = make(Expr::Binary, symbol, {left, factor()});
  }
  return left;
}

const Expr *Parser::factor() {
  const Expr *base = peek().is("-") ? nullptr : postfix();
  if (base && !peek().is("**"))
    return base;
  auto nested = nest();
  const Token &symbol = take();
  return base ? make(Expr::Binary, symbol, {base, factor()})
              : make(Expr::Negate, symbol, {factor()});
}

const Expr *Parser::postfix() {
  const Expr *result = primary();
  while (peek().is(".") || peek().is("[")) {
    if (accept(".")) {
      result = selection(result);
      continue;
    }
    Expr *index = make(Expr::Index, take(), {result});
    if (peek().is("]"))
      throw unexpected("an index or a slice");
    list("]", [&] { index->operands.push_back(subscript()); });
    result = index;
  }
  return result;
}

const Expr *Parser::selection(const Expr *subject) {
  if (peek().kind == Token::Integer) {
    Expr *part = number();
    part->kind = Expr::Part;
    part->operands = {subject};
    return part;
  }
  const Token &field = peek();
  name("a field's name or a tuple's place");
  return make(Expr::Field, field, {subject});
}

const Expr *Parser::subscript() {
  const Expr *start = peek().is(":") ? nullptr : expression();
  if (!peek().is(":"))
    return start;
  const Token &colon = take();
  const Expr *end = isAnyOf(peek(), {",", "]", ":"}) ? nullptr : expression();
  if (peek().is(":"))
    throw Error(peek().at, "a slice has no step; reshape, and index the new "
                           "axis");
  return make(Expr::Slice, colon, {start, end});
}

const Expr *Parser::primary() {
  const Token &token = peek();
  if (token.kind == Token::Integer || token.kind == Token::Real)
    return number();
  if (token.kind == Token::String)
    return make(Expr::String, take());
  if (token.kind == Token::Name)
    return peek(1).is("(") ? call() : make(Expr::Name, take());
  if (token.is("true") || token.is("false")) {
    Expr *result = make(Expr::Bool, take());
    result->integer = token.is("true");
    return result;
  }
  if (token.is("("))
    return parenthesised([&] { return expression(); });
  if (token.is("{"))
    return block();
  if (token.is("if"))
    return conditional();
  if (token.is("match"))
    return match();
  if (accept("[")) {
    Expr *array = make(Expr::Array, token);
    if (peek().is("]"))
      throw unexpected("an element", "; a tensor cannot be empty");
    list("]", [&] { array->operands.push_back(expression()); }, SIZE_MAX);
    return array;
  }
  if (accept("class")) {
    expect("[", "; write class[N](i)");
    const Expr *size = expression();
    expect("]");
    expect("(", "; write class[N](i)");
    const Expr *result = make(Expr::ToClass, token, {size, expression()});
    expect(")");
    return result;
  }
  bool startsLine = cursor > 0 && tokens[cursor - 1].kind == Token::LineEnd;
  throw unexpected("an expression",
                   startsLine && isAnyOf(token, {"+", "*", "/", "@"})
                       ? "; to continue a line, end it with the operator"
                       : "");
}

Expr *Parser::number() {
  const Token &token = take();
  Expr *result =
      make(token.kind == Token::Real ? Expr::Real : Expr::Integer, token);
  if (token.kind == Token::Integer) {
    if (token.text.getAsInteger(10, result->integer))
      throw Error(token.at, "this integer does not fit in 64 bits; add .0 to "
                            "make it a real");
  } else if (token.text.getAsDouble(result->real) ||
             !std::isfinite(result->real)) {
    throw Error(token.at, "this number is too large; infinity is written inf");
  }
  return result;
}

const Expr *Parser::parenthesised(llvm::function_ref<const Expr *()> part) {
  Expr *tuple = make(Expr::Tuple, expect("("));
  if (peek().is(")"))
    throw Error(tuple->at, "a tuple cannot be empty");
  list(")", [&] { tuple->operands.push_back(part()); });
  bool grouping = tuple->operands.size() == 1 && !tokens[cursor - 2].is(",");
  return grouping ? tuple->operands.front() : tuple;
}

const Expr *Parser::call() {
  Expr *result = make(Expr::Call, take());
  expect("(");
  list(")", [&] {
    if (peek().kind == Token::Name && peek(1).is("=")) {
      const Token &label = take();
      take();
      result->operands.push_back(make(Expr::Named, label, {expression()}));
      return;
    }
    const Expr *argument = expression();
    if (peek().is("for") && result->operands.empty()) {
      argument = over(argument);
      if (!peek().is(")"))
        throw unexpected("')'", "; a reduction has one 'for', and no other "
                                "arguments");
    }
    result->operands.push_back(argument);
  });
  if (!result->isReduction())
    calls.push_back(result);
  return result;
}

const Expr *Parser::over(const Expr *body) {
  expect("for");
  const Token &variable = peek();
  if (!accept("_"))
    name("a name for the node");
  expect("in");
  const Expr *set = expression();
  if (peek().kind == Token::LineEnd && peek(1).is("if"))
    take();
  return make(Expr::Over, variable,
              {body, set, accept("if") ? test() : nullptr});
}

const Expr *Parser::block(bool mayRange) {
  if (peek().kind == Token::LineEnd && peek(1).is("{"))
    take();
  Expr *result = make(Expr::Block, expect("{"));
  skipSeparators();
  while (accept("let")) {
    result->operands.push_back(
        binding(pattern(), [&] { return expression(); }));
    if (!skipSeparators() && !peek().is("}"))
      throw unexpected("';' or a new line");
  }
  if (peek().is("}"))
    throw unexpected("the block's value", "; a block ends with an expression");
  const Expr *value = expression();
  if (peek().is("for") && !mayRange)
    throw Error(peek().at, "only an output or a metric can end with 'for'; "
                           "elsewhere reduce, as in sum(... for n in ...)");
  result->operands.push_back(peek().is("for") ? over(value) : value);
  bool separated = skipSeparators();
  expect("}", peek().is("=") ? "; a name is bound with 'let'"
              : separated    ? "; a block has one value, after its 'let' lines "
                               "(to continue a line, end it with the operator)"
                             : "");
  return result;
}

const Expr *Parser::binding(const Expr *pattern,
                            llvm::function_ref<const Expr *()> value) {
  const Token &equals = expect("=");
  return make(Expr::Let, equals, {pattern, value()});
}

const Expr *Parser::pattern() {
  auto nested = nest();
  const Token &token = peek();
  if (token.is("("))
    return parenthesised([&] { return pattern(); });
  if (accept("_"))
    return make(Expr::Wildcard, token);
  name("a name");
  return make(Expr::Name, token);
}

const Expr *Parser::conditional() {
  auto nested = nest();
  Expr *result = make(Expr::If, expect("if"));
  result->operands.push_back(test());
  result->operands.push_back(block());
  expect("else", "; an 'if' gives a value, so it has both branches");
  result->operands.push_back(peek().is("if") ? conditional() : block());
  return result;
}

const Expr *Parser::match() {
  Expr *result = make(Expr::Match, expect("match"));
  result->operands.push_back(expression());
  if (peek().kind == Token::LineEnd)
    take();
  braces([&] {
    Expr *arm = make(Expr::Arm, peek());
    do
      arm->operands.push_back(armPattern());
    while (accept("|"));
    expect("=>", peek().is("(") ? "; an arm names only the constructor, and "
                                  "reads its fields as n.field"
                                : "");
    arm->operands.push_back(expression());
    result->operands.push_back(arm);
  });
  return result;
}

const Expr *Parser::armPattern() {
  const Token &token = peek();
  if (accept("_"))
    return make(Expr::Wildcard, token);
  if (token.kind == Token::Name || token.kind == Token::String)
    return make(token.kind == Token::Name ? Expr::Name : Expr::String, take());
  bool negative = accept("-");
  if (peek().kind != Token::Integer)
    throw unexpected("a constructor, a string, an integer or '_'");
  Expr *result = number();
  if (negative)
    result->integer = -result->integer;
  return result;
}

} // namespace espalier::frontend
