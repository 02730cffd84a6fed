// Reads the three bracket formats: ptb, sexp and parens.

#include "Readers.h"

#include "espalier/Data/Text.h"

#include <array>
#include <bit>
#include <cstring>

namespace espalier::data {
namespace {

constexpr auto endsWord = [] {
  std::array<bool, 256> table{};
  for (unsigned char c : std::string_view(" \t\n\v\f\r()"))
    table[c] = true;
  return table;
}();

/// Skips eight bytes at a time that are above ')', as nearly all letters are: a
/// loop over bytes would mispredict the end of every word.
inline const char *endOfWord(const char *at, const char *end) {
  constexpr uint64_t ones = 0x0101010101010101;
  while (end - at > 8) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, at, sizeof bytes);
    uint64_t low = (bytes - ones * (')' + 1)) & ~bytes & ones * 0x80;
    at += std::countr_zero(low) / 8;
    if (endsWord[static_cast<unsigned char>(*at)])
      return at;
    ++at;
  }
  while (at != end && !endsWord[static_cast<unsigned char>(*at)])
    ++at;
  return at;
}

class BracketReader final : public Reader {
public:
  BracketReader(std::string_view text, Format format)
      : begin(text.data()), cursor(begin), end(endOf(text)), checked(begin),
        format(format) {}

  std::optional<RawExample> next(Record &record) override try {
    cursor = afterSpace(cursor);
    if (cursor == end)
      return std::nullopt;
    const char *start = cursor;
    if (*start == ')')
      failStrayBracket(start);
    Ref tree = *start == '(' ? readTree(record) : readBareWord(record);
    return RawExample{start, tree, tree};
  } catch (Fault &fault) {
    fault.malformed = true;
    throw;
  }

private:
  struct OpenBracket {
    Ref node;
    Ref lastChild;
  };

  const char *afterSpace(const char *at) const {
    while (at != end && isSpace(*at))
      ++at;
    return at;
  }

  std::string_view wordAt(const char *at) const {
    return between(at, endOfWord(at, end));
  }

  std::string_view restOfLine() const {
    std::string_view rest = between(cursor, end);
    return takeLine(rest);
  }

  static Ref addLeaf(Record &record, std::string_view word) {
    Ref leaf = record.add(Value::Kind::Node, word.data());
    record.addAttribute(leaf, keys::word, word);
    return leaf;
  }

  /// It must be alone on its line, or any prose would pass for trees.
  Ref readBareWord(Record &record) {
    std::string_view word = wordAt(cursor);
    cursor = endOf(word);
    std::string_view rest = restOfLine();
    cursor = endOf(rest);
    std::string_view before = between(begin, word.data());
    before.remove_prefix(before.rfind('\n') + 1);
    if (format == Format::Ptb || !trim(rest).empty() || !trim(before).empty())
      fail(word.data(), "expected '(' to begin a tree, found ", inQuotes(word));
    return addLeaf(record, word);
  }

  Ref readTree(Record &record) {
    const char *start = cursor;
    Ref root = record.size();
    open.clear();
    malformed.reset();
    const char *at = start;
    do {
      at = afterSpace(at);
      if (at == end || (marginBeginsTree && at != start && beginsTree(at)))
        failUnclosed(start);
      if (*at == '(') {
        at = openBracket(record, at);
      } else if (*at == ')') {
        closeBracket(record);
        ++at;
      } else {
        std::string_view word = wordAt(at);
        addWord(record, word);
        at = endOf(word);
      }
    } while (!open.empty());
    cursor = at;
    checkRestOfLine();
    checkRecordSize(start, cursor);
    if (malformed)
      throw Fault(*malformed);
    return format == Format::Ptb ? dropOuterBracket(record, root) : root;
  }

  /// Returns the place after the label, or after the whole of a ptb leaf.
  [[gnu::always_inline]] const char *openBracket(Record &record,
                                                 const char *at) {
    Ref node = record.add(Value::Kind::Node, at++);
    if (!open.empty())
      record.addChild(open.back().node, open.back().lastChild, node);
    if (format != Format::Parens) {
      std::string_view label = wordAt(afterSpace(at));
      record.addAttribute(node, keys::label, label);
      at = afterSpace(endOf(label));
      if (format == Format::Sexp) {
        if (label.empty())
          note(record[node].place, "an sexp list must begin with a word");
      } else if (at == end || endsWord[static_cast<unsigned char>(*at)]) {
        sawLabelledPhrase |= !label.empty();
      } else {
        std::string_view word = wordAt(at);
        record.addAttribute(node, keys::word, word);
        at = afterSpace(endOf(word));
        if (at != end && *at == ')')
          return at + 1;
        noteCrowded(word);
      }
    }
    open.push_back({node, none});
    return at;
  }

  void addWord(Record &record, std::string_view word) {
    if (format == Format::Ptb)
      noteCrowded(word);
    else
      record.addChild(open.back().node, open.back().lastChild,
                      addLeaf(record, word));
  }

  void closeBracket(const Record &record) {
    if (open.back().lastChild == none && format != Format::Sexp)
      note(record[open.back().node].place,
           "expected a word or a bracket inside this bracket");
    open.pop_back();
  }

  /// An outer bracket with several children stays, with an empty label.
  Ref dropOuterBracket(const Record &record, Ref root) const {
    if (!record[record.find(root, keys::label)].text.empty())
      return root;
    if (record[root].count == 1)
      return record[root].first;
    // `((a b) (c d))` is an unlabelled parse, not two tagged words.
    if (!sawLabelledPhrase)
      fail(record[root].place, "expected a label on this ptb bracket");
    return root;
  }

  /// Holds a fault back until the tree's end is known.
  [[gnu::noinline]] void note(const char *place, std::string_view message) {
    if (!malformed)
      malformed.emplace(place, std::string(message));
  }

  [[gnu::noinline]] void noteCrowded(std::string_view word) {
    if (!malformed)
      note(word.data(), concat("in ptb a word is the only child of its "
                               "bracket, but ",
                               inQuotes(word), " is not"));
  }

  bool beginsTree(const char *place) const {
    return *place == '(' && place[-1] == '\n';
  }

  [[noreturn]] void failUnclosed(const char *start) {
    // From here on a bracket in the first column begins a tree. Otherwise each
    // unclosed one would be followed to the end of the file.
    marginBeginsTree = true;
    int64_t missing = 0;
    for (cursor = start; cursor != end; ++cursor) {
      if (cursor != start && beginsTree(cursor))
        break;
      missing += int{*cursor == '('} - int{*cursor == ')'};
    }
    fail(start, "this '(' is never closed: the tree lacks ", missing, " ')'");
  }

  [[noreturn]] void failStrayBracket(const char *place) {
    cursor = endOf(restOfLine());
    fail(place, "this ')' closes nothing: the tree has more ')' than '('");
  }

  /// A ')' too many would otherwise split a line into plausible trees.
  void checkRestOfLine() {
    if (cursor < checked || cursor == end || *cursor == '\n')
      return;
    std::string_view rest = restOfLine();
    checked = endOf(rest);
    int64_t depth = 0;
    for (const char &c : rest) {
      depth += int{c == '('} - int{c == ')'};
      if (depth < 0)
        failStrayBracket(&c);
    }
  }

  const char *begin, *cursor, *end;
  const char *checked; ///< The end of the last line checked for a stray ')'.
  Format format;
  std::vector<OpenBracket> open;
  std::optional<Fault> malformed;
  bool marginBeginsTree = false;
  bool sawLabelledPhrase = false;
};

} // namespace

std::unique_ptr<Reader> makeBracketReader(std::string_view text,
                                          Format format) {
  return std::make_unique<BracketReader>(text, format);
}

} // namespace espalier::data
