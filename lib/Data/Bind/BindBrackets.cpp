// Binds bracketed trees, which are listed in the dataset's own order.
//
// A treebank has a node for every few bytes, so the common path has no branch
// that depends on the shape of a tree, which the processor cannot predict.

#include "Binder.h"

#include <algorithm>
#include <bit>
#include <set>

namespace espalier::data {

/// Lists the columns for `bindByColumns`, unless the model rules that out.
void Binder::planBracketColumns() {
  std::vector<BracketColumn> columns;
  for (size_t constructor = 0; constructor < fields.size(); ++constructor) {
    for (const DataField &field : fields[constructor]) {
      if (!field.needed || field.key > keys::word)
        return;
      auto found =
          std::ranges::find(columns, field.builder, &BracketColumn::builder);
      if (found == columns.end())
        found = columns.insert(found, {field.builder, field.column,
                                       std::vector<Key>(fields.size(), -1)});
      found->keyOf[constructor] = field.key;
    }
  }
  // Words must reach a vocabulary in the order of the text.
  std::set<int> vocabularies;
  for (const BracketColumn &column : columns)
    if (int own = column.builder->takesWordsOf();
        own >= 0 && !vocabularies.insert(own).second)
      return;
  bracketColumns = std::move(columns);
}

void Binder::bindBrackets(Record &record, int tree) {
  makeRoom(record.brackets.size());
  if (countingOnly || !bracketColumns || !bindByColumns(record.brackets, tree))
    bindByNodes(record, tree);
  linkBrackets(record.brackets);
}

/// Returns false, with no node added, unless the number of children gives each
/// constructor, and every field is a word or a digit that has occurred before.
bool Binder::bindByColumns(std::span<const Bracket> brackets, int tree) {
  int32_t *constructor = &dataset.constructor[numNodes];
  for (const Bracket &bracket : brackets)
    if (*constructor = matcher.matchCount(tree, bracket.count);
        *constructor++ < 0)
      return false;
  size_t wordsBefore = words.size();
  for (size_t done = 0; done < brackets.size(); done += block) {
    auto some = brackets.subspan(done, std::min(block, brackets.size() - done));
    for (const BracketColumn &column : *bracketColumns) {
      if (!bindColumn(some, numNodes + done, column)) {
        words.truncate(wordsBefore);
        return false;
      }
    }
  }
  numNodes += static_cast<int32_t>(brackets.size());
  return true;
}

/// For at most `block` brackets, the first of which is to be node `first`.
bool Binder::bindColumn(std::span<const Bracket> brackets, size_t first,
                        const BracketColumn &column) {
  const int32_t *constructor = &dataset.constructor[first];
  const Key *keyOf = column.keyOf.data();
  int32_t *entry = &column.column->entry[first];
  uint64_t owners = 0;
  for (size_t i = brackets.size(); i-- > 0;)
    owners = 2 * owners + (keyOf[constructor[i]] >= 0 ? 1 : 0);
  auto forOwners = [&](auto visit) {
    for (uint64_t rest = owners; rest; rest &= rest - 1) {
      int i = std::countr_zero(rest);
      visit(brackets[i].texts[keyOf[constructor[i]]], entry[i]);
    }
  };

  bool plain = true;
  const ColumnBuilder &builder = *column.builder;
  if (builder.takesWordsOf() < 0) {
    forOwners([&](std::string_view text, int32_t &own) {
      own = builder.entryOfDigit(text);
      plain &= own != 0;
    });
    return plain;
  }
  size_t count = 0;
  forOwners([&](std::string_view text, int32_t &) {
    blockTexts[count++] = text;
    plain &= text.data() != nullptr;
  });
  if (!plain)
    return false;
  std::array<int32_t, block> places;
  words.add(builder.takesWordsOf(), std::span(blockTexts).first(count),
            places.data());
  count = 0;
  forOwners([&](std::string_view, int32_t &own) { own = 1 + places[count++]; });
  return true;
}

/// A bracket becomes a node of the record only for a guard, a conversion or a
/// error.
void Binder::bindByNodes(Record &record, int tree) {
  for (Bracket &bracket : record.brackets) {
    int constructor = matcher.matchCount(tree, bracket.count);
    if (constructor < 0)
      constructor = matcher.match(tree, record, record.nodeOf(bracket));
    int32_t number = numNodes++;
    dataset.constructor[number] = constructor;
    for (const DataField &field : fields[constructor]) {
      bool plain = field.needed && !countingOnly && bracket.has(field.key);
      if (int32_t entry =
              plain ? field.builder->addPlain(bracket.texts[field.key]) : 0)
        field.column->entry[number] = entry;
      else
        bindNodeField(record, record.nodeOf(bracket), constructor, field);
    }
  }
}

/// Gives the newest nodes their children and heights.
void Binder::linkBrackets(std::span<const Bracket> brackets) {
  size_t size = brackets.size(), slots = schema.numChildSlots;
  size_t root = numNodes - size;
  const int32_t *constructor = &dataset.constructor[root];
  int32_t *childBegin = &dataset.childBegin[root * slots];
  int32_t *children = dataset.children.data(), *height = &dataset.height[root];
  int32_t edge = numEdges;
  for (size_t i = 0; i < size; ++i) {
    childBegin[(i + 1) * slots] = edge += brackets[i].count;
    height[i] = brackets[i].height;
  }
  numEdges = edge;
  for (size_t slot = 1; slot < slots; ++slot) {
    const int32_t *most = matcher.mostThroughSlots() + slot - 1;
    for (size_t i = 0; i < size; ++i)
      childBegin[i * slots + slot] =
          childBegin[i * slots] +
          minWithoutBranch(brackets[i].count, most[constructor[i] * slots]);
  }
  for (size_t i = 1; i < size; ++i)
    children[childBegin[(i - brackets[i].up) * slots] + brackets[i].rank] =
        static_cast<int32_t>(root + i);
}

} // namespace espalier::data
