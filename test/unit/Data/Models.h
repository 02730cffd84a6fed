// Builds schemas by hand, and prints what was bound to them.

#ifndef ESPALIER_TEST_UNIT_DATA_MODELS_H
#define ESPALIER_TEST_UNIT_DATA_MODELS_H

#include "espalier/Data/Read.h"
#include "espalier/Support/Error.h"

#include <cstring>
#include <sstream>

namespace espalier::testing {

using Arity = FieldDecl::Arity;

/// A data field, or with no type a child or a tree.
struct Field {
  std::string name;
  std::optional<ValueType> type;
  Arity arity = Arity::One;
  std::string from;
  std::optional<std::string> having;
  std::optional<std::vector<double>> fallback;
};

inline ValueType real(Shape shape = {}) {
  return {ValueType::Kind::Real, std::move(shape)};
}
inline ValueType classes(int64_t count) {
  return {ValueType::Kind::Class, {}, count};
}
const ValueType vocab = {ValueType::Kind::Vocabulary, {}, 0, 0};

/// A model in f64 with one tree type and one open vocabulary.
struct Model {
  Model() {
    schema.precision = Precision::F64;
    schema.trees.push_back({"Tree"});
    schema.vocabularies.push_back({"Word"});
  }

  Model &node(const std::string &name, const std::vector<Field> &fields,
              std::optional<ConstructorDecl::Guard> guard = {}) {
    int slots = 0;
    ConstructorDecl decl{name, 0, {}, std::move(guard)};
    for (const Field &field : fields)
      decl.fields.push_back(declare(field, false, slots));
    schema.numChildSlots = std::max(schema.numChildSlots, slots);
    schema.constructors.push_back(decl);
    ++schema.trees[0].numConstructors;
    return *this;
  }

  Model &takes(const std::vector<Field> &fields) {
    for (const Field &field : fields)
      schema.arguments.push_back(declare(field, true, schema.numTreeSlots));
    schema.numLossArguments = static_cast<int>(fields.size());
    needs = needEverything(schema);
    return *this;
  }

  /// The examples as text, with " | " between them, or else the error.
  template <typename Read>
  std::string attempt(Read read) try {
    vocabularies = makeVocabularies(schema);
    data = read();
    return data.numNodes() < 1000 ? show() : "large";
  } catch (const Error &error) {
    return error.what();
  }
  std::string read(std::string_view text, const std::string &name = "f") {
    return attempt([&] {
      return readDatasetFromText(schema, needs, text, name, options,
                                 vocabularies, report);
    });
  }
  std::string readPath(const std::string &path) {
    return attempt([&] {
      return readDataset(schema, needs, {path}, options, vocabularies, report);
    });
  }

  Schema schema;
  Needs needs;
  ReadOptions options;
  Vocabularies vocabularies;
  ReadReport report;
  Dataset data;

private:
  FieldDecl declare(const Field &field, bool perExample, int &slots) {
    FieldDecl decl{field.name, field.from.empty() ? field.name : field.from,
                   field.having, field.arity};
    decl.fallback = field.fallback;
    if (!field.type) {
      decl.tree = 0;
      decl.slot = slots++;
      return decl;
    }
    for (decl.column = 0; decl.column < std::ssize(schema.columns);
         ++decl.column)
      if (schema.columns[decl.column].name == field.name)
        return decl;
    schema.columns.push_back({field.name, perExample, *field.type});
    return decl;
  }

  std::string showValue(int column, int32_t row) const {
    const Column &values = data.columns[column];
    const ValueType &type = schema.columns[column].type;
    if (values.entry.empty() || values.entry[row] == 0)
      return "_";
    std::ostringstream out;
    int64_t size = elementsOf(type.shape), integer = 0;
    for (int64_t i = 0; i < size; ++i) {
      const std::byte *bytes =
          &values.pool.at(8 * (values.entry[row] * size + i));
      double number = 0;
      std::memcpy(&number, bytes, 8);
      std::memcpy(&integer, bytes, 8);
      out << (i > 0 ? "," : "") << number;
    }
    if (type.kind == ValueType::Kind::Vocabulary)
      return std::string(vocabularies[0].text(integer));
    return type.kind == ValueType::Kind::Real ? out.str()
                                              : std::to_string(integer);
  }

  std::string showNode(int32_t node) const {
    const ConstructorDecl &decl = schema.constructors[data.constructor[node]];
    std::string text;
    for (const FieldDecl &field : decl.fields) {
      if (field.column >= 0) {
        text += " " + showValue(field.column, node);
        continue;
      }
      int slot = node * schema.numChildSlots + field.slot;
      for (int i = data.childBegin[slot]; i < data.childBegin[slot + 1]; ++i)
        text += " " + showNode(data.children[i]);
    }
    return decl.name + "(" + text.erase(0, 1) + ")";
  }

  std::string show() const {
    std::string text;
    for (int32_t example = 0; example < data.numExamples; ++example) {
      text += example > 0 ? " |" : "";
      for (const FieldDecl &field : schema.arguments) {
        int tree = example * schema.numTreeSlots + field.slot;
        if (field.column >= 0)
          text += " " + showValue(field.column, example);
        else if (data.treeBegin[tree] < data.treeBegin[tree + 1])
          text += " " + showNode(data.treeBegin[tree]);
      }
    }
    return text.erase(0, 1);
  }
};

inline Model sentiment() {
  return Model()
      .node("L", {{"label", classes(5)}, {"word", vocab}})
      .node("P", {{"label", classes(5)}, {"left"}, {"right"}})
      .takes({{"t"}});
}

inline Model sums() {
  return Model()
      .node("X", {{"x", real()}})
      .node("J", {{"left"}, {"right"}})
      .takes({{"t"}});
}

/// Any tree at all, with one optional attribute.
inline Model anyTree(const std::string &attribute,
                     const std::vector<Field> &arguments = {{"t"}}) {
  return Model()
      .node("N", {{attribute, vocab, Arity::Optional}, {"c", {}, Arity::List}})
      .takes(arguments);
}

} // namespace espalier::testing

#endif
