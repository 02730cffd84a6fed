// Reads CoNLL-U: a line for each word, and a blank line after each sentence.

#include "Readers.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace espalier::data {
namespace {

constexpr size_t numColumns = 10, headColumn = 6, deprelColumn = 7;
using Columns = std::array<std::string_view, numColumns>;

Columns splitColumns(std::string_view line) {
  // The cells are so short that a search for each tab is slow, and a branch on
  // each byte is mispredicted.
  std::array<size_t, numColumns + 1> ends{};
  size_t count = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    ends[count] = i;
    count = std::min(count + size_t{line[i] == '\t'}, numColumns);
  }
  ends[count++] = line.size();

  Columns columns;
  if (count == numColumns ||
      (count > numColumns && trim(line.substr(ends[numColumns - 1])).empty())) {
    for (size_t i = 0, begin = 0; i < numColumns; begin = ends[i++] + 1)
      columns[i] = trim(line.substr(begin, ends[i] - begin));
    return columns;
  }
  // An editor may have turned the tabs into spaces.
  std::vector<std::string_view> words = splitAtSpaces(line);
  if (count > 1 || words.size() != numColumns)
    fail(line.data(), "expected 10 columns with tabs between them, found {}",
         std::ranges::count(line, '\t') + 1);
  std::ranges::copy(words, columns.begin());
  return columns;
}

/// Whether the id is that of a multiword range, `1-2`, or an empty node, `8.1`.
bool isNoWord(std::string_view id) {
  size_t mark = id.find_first_of("-.");
  return mark != std::string_view::npos && allDigits(id.substr(0, mark)) &&
         allDigits(id.substr(mark + 1));
}

class ConlluReader final : public Reader {
public:
  explicit ConlluReader(std::string_view text) : rest(text) {}

  std::optional<RawExample> next(Record &record) override {
    // A block of nothing but comments is no sentence.
    for (rest = trimLeft(rest); !rest.empty(); rest = trimLeft(rest)) {
      const char *start = rest.data();
      Ref fields = record.add(Value::Kind::Node, start);
      readBlock(record, fields);
      checkRecordSize(start, rest.data());
      if (!words.empty())
        return RawExample{start, fields, linkToHeads(words, record)};
    }
    return std::nullopt;
  }

private:
  /// Empty at the end of a block.
  std::string_view nextLine() {
    std::string_view line = takeLine(rest);
    return trimLeft(line).empty() ? std::string_view() : line;
  }

  void readBlock(Record &record, Ref fields) {
    words.clear();
    const char *noWord = nullptr;
    try {
      for (auto line = nextLine(); !line.empty(); line = nextLine()) {
        if (trimLeft(line).front() == '#')
          readComment(record, fields, trimLeft(line).substr(1));
        else if (!readWord(record, splitColumns(line)))
          noWord = line.data();
      }
    } catch (const InputError &) {
      while (!nextLine().empty())
        continue;
      throw;
    }
    if (words.empty() && noWord)
      fail(noWord, "the sentence has ranges or empty nodes, but no words");
  }

  static void readComment(Record &record, Ref fields, std::string_view text) {
    std::string_view name = trim(takeUntil(text, '='));
    if (!trim(text).empty())
      record.addAttribute(fields, record.keys(name), trim(text));
  }

  bool readWord(Record &record, const Columns &columns) {
    std::string_view id = columns[0];
    size_t number = 0;
    if (std::from_chars(id.data(), endOf(id), number).ptr != endOf(id) ||
        number != words.size() + 1) {
      if (isNoWord(id))
        return false;
      fail(id.data(), "expected the word id {}, found {}{}", words.size() + 1,
           inQuotes(id),
           number == 1 ? "; a blank line must end each sentence" : "");
    }
    Ref node = record.add(Value::Kind::Node, id.data());
    auto add = [&](Key key, std::string_view text) {
      bool literal = key == keys::form || key == keys::lemma;
      if (!text.empty() && (literal || text != "_"))
        record.addAttribute(node, key, text);
    };
    for (Key key = keys::id; key <= keys::feats; ++key)
      add(key, columns[key - keys::id]);
    add(keys::deprel, columns[deprelColumn]);
    words.push_back({node, columns[headColumn]});
    return true;
  }

  std::string_view rest;
  std::vector<Dependent> words;
};

} // namespace

std::unique_ptr<Reader> makeConlluReader(std::string_view text) {
  return std::make_unique<ConlluReader>(text);
}

} // namespace espalier::data
