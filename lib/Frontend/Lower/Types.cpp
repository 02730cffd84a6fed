// Resolves written types.

#include "Declarations.h"

namespace espalier::frontend {

Type Declarations::resolveType(const TypeSyntax &syntax, bool mayBeTable) {
  auto placed = builder.placeAt(syntax.name.at);
  auto size = [&](const ExprSyntax *expr) {
    return sizeOf(evaluate(*expr), expr->at);
  };
  switch (syntax.kind) {
  case TypeSyntax::Real: {
    Type type;
    ArrayRef<const ExprSyntax *> sizes = syntax.sizes;
    if (mayBeTable && !sizes.empty())
      type.vocabulary = openVocabulary(*sizes.front());
    if (type.vocabulary) {
      type.kind = Type::Table;
      sizes = sizes.drop_front();
    }
    llvm::append_range(type.shape, llvm::map_range(sizes, size));
    builder.checkShape(type.shape);
    return type;
  }
  case TypeSyntax::Int:
    return {Type::Int};
  case TypeSyntax::Bool:
    return {Type::Bool};
  case TypeSyntax::Class:
    return Type::classOf(size(syntax.sizes.front()));
  case TypeSyntax::Named:
    return resolveNamedType(syntax.name);
  case TypeSyntax::Tuple: {
    Type type{Type::Tuple};
    for (const TypeSyntax &part : syntax.parts)
      type.parts.push_back(resolveType(part));
    if (type.extent() > limits::listLength)
      throw Error(builder.here, "a tuple holds at most ", limits::listLength,
                  " values; use a tensor");
    return type;
  }
  case TypeSyntax::Optional:
  case TypeSyntax::List:
    break;
  }
  throw Error(syntax.name.at, "only a field can be optional or a list, and "
                              "not both; pass the node that has the field");
}

Type Declarations::resolveNamedType(const Word &name) {
  if (const Tree *tree = treesByName.lookup(name.text))
    return Type::nodeOf(*tree);
  auto global = globals.find(name.text);
  if (global != globals.end() && global->second.vocabulary) {
    resolveVocabulary(global->second);
    return Type::textOf(*global->second.vocabulary);
  }
  std::vector<StringRef> names = {"real", "int", "bool"};
  llvm::append_range(names, treesByName.keys());
  for (const Vocabulary &vocabulary : vocabularies)
    names.push_back(vocabulary.name());
  throw Error(name.at, "unknown type '", name.text, "'",
              suggest(name.text, names,
                      "; a type is real, real[...], int, bool, class[N], a "
                      "vocabulary, a tree or a tuple"));
}

const Vocabulary *Declarations::openVocabulary(const ExprSyntax &size) {
  auto global = globals.find(size.text);
  if (size.kind != ExprSyntax::Name || global == globals.end() ||
      !global->second.vocabulary)
    return nullptr;
  resolveVocabulary(global->second);
  const Vocabulary *vocabulary = global->second.vocabulary;
  return vocabulary->isOpen() ? vocabulary : nullptr;
}

} // namespace espalier::frontend
