// The recursive-descent parser: declarations in Parser.cpp, and expressions in
// ParseExpressions.cpp.

#ifndef ESPALIER_LIB_FRONTEND_PARSER_H
#define ESPALIER_LIB_FRONTEND_PARSER_H

#include "Lexer.h"
#include "Syntax.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/SaveAndRestore.h"

namespace espalier::frontend {

class Parser {
public:
  Parser(StringRef source, bool placed, ModelSyntax &model);

  void declarations();
  const Expr &wholeExpression();

private:
  using Operands = std::vector<const Expr *>;

  // Tokens.
  const Token &peek(size_t ahead = 0) const;
  const Token &take();
  bool accept(StringRef spelling);
  const Token &expect(StringRef spelling, StringRef why = "");
  Error unexpected(StringRef expected, StringRef advice = "") const;
  Word name(StringRef what);
  Word string();
  bool skipSeparators();
  /// Parses items with commas between them, and then the closing bracket.
  void list(StringRef closing, llvm::function_ref<void()> item,
            size_t most = limits::listLength);
  /// Parses `{ }` with items inside.
  void braces(llvm::function_ref<void()> item);
  [[nodiscard]] llvm::SaveAndRestore<int> nest();

  // Declarations.
  void constant();
  void vocabulary();
  void tree();
  ConstructorSyntax constructor();
  void parameter(bool frozen);
  void function();
  void entry(EntrySyntax::Kind kind, Word label);
  std::vector<FieldSyntax> fields();
  std::vector<Word> strings();
  OptionSyntax option();
  TypeSyntax type();

  // Expressions.
  Expr *make(Expr::Kind kind, const Token &token, Operands operands = {});
  const Expr *expression();
  const Expr *joined(Expr::Kind kind, StringRef word,
                     llvm::function_ref<const Expr *()> part);
  const Expr *test();
  const Expr *negation();
  const Expr *comparison();
  const Expr *sum();
  const Expr *product();
  const Expr *factor();
  const Expr *postfix();
  const Expr *selection(const Expr *subject);
  const Expr *subscript();
  const Expr *primary();
  Expr *number();
  const Expr *parenthesised(llvm::function_ref<const Expr *()> part);
  const Expr *call();
  const Expr *over(const Expr *body);
  const Expr *block(bool mayRange = false);
  const Expr *binding(const Expr *pattern,
                      llvm::function_ref<const Expr *()> value);
  const Expr *pattern();
  const Expr *conditional();
  const Expr *match();
  const Expr *armPattern();

  ModelSyntax &model;
  std::vector<Token> tokens;
  size_t cursor = 0;
  int nesting = 0;
  /// The calls since the start of the current function.
  Operands calls;
};

} // namespace espalier::frontend

#endif
