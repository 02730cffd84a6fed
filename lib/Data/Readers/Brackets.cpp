// Reads the three bracket formats: ptb, sexp and parens.

#include "Readers.h"

#include "espalier/Support/Text.h"

#include <array>
#include <bit>
#include <cstring>

namespace espalier::data {
namespace {

enum class Symbol : uint8_t { Letter, Space, Open, Close };

constexpr auto symbols = [] {
  std::array<Symbol, 256> table{};
  for (unsigned char c : std::string_view(" \t\n\v\f\r"))
    table[c] = Symbol::Space;
  table['('] = Symbol::Open;
  table[')'] = Symbol::Close;
  return table;
}();

Symbol symbolAt(const char *at) {
  return symbols[static_cast<unsigned char>(*at)];
}

/// Skips a run of one kind of symbol, which is mostly one byte or none. The
/// caller knows of a ')' ahead, so the loop cannot pass the end of the text.
[[gnu::always_inline]] inline const char *skip(Symbol symbol, const char *at) {
  if (symbolAt(at) != symbol)
    return at;
  if (symbolAt(++at) != symbol) [[likely]]
    return at;
  while (symbolAt(++at) == symbol)
    continue;
  return at;
}

/// Skips eight bytes at a time that are above ')', as nearly all letters are: a
/// loop over bytes would mispredict the end of every word.
inline const char *endOfWord(const char *at, const char *end) {
  constexpr uint64_t ones = 0x0101010101010101;
  while (end - at > 8) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, at, sizeof bytes);
    uint64_t low = (bytes - ones * (')' + 1)) & ~bytes & ones * 0x80;
    at += std::countr_zero(low) / 8;
    if (symbolAt(at) != Symbol::Letter)
      return at;
    ++at;
  }
  while (at != end && symbolAt(at) == Symbol::Letter)
    ++at;
  return at;
}

class BracketReader final : public Reader {
public:
  BracketReader(std::string_view text, Format format)
      : begin(text.data()), cursor(begin), end(endOf(text)),
        closable(begin + (text.rfind(')') + 1)), checked(begin),
        format(format) {}

  std::optional<RawExample> next(Record &record) override try {
    cursor = trimLeft(between(cursor, end)).data();
    if (cursor == end)
      return std::nullopt;
    const char *start = cursor;
    if (*start == ')')
      failStrayBracket(start);
    Ref tree = *start == '(' ? readTree(record) : readBareWord(record);
    return RawExample{start, tree, tree};
  } catch (InputError &error) {
    error.malformed = true;
    throw;
  }

private:
  std::string_view wordAt(const char *at) const {
    return between(at, endOfWord(at, end));
  }

  std::string_view restOfLine() const {
    std::string_view rest = between(cursor, end);
    return takeLine(rest);
  }

  /// A word is a tree only if it is alone on its line. Otherwise any prose
  /// would be read as trees.
  Ref readBareWord(Record &record) {
    std::string_view word = wordAt(cursor);
    cursor = endOf(word);
    std::string_view rest = restOfLine();
    cursor = endOf(rest);
    std::string_view before = between(begin, word.data());
    before.remove_prefix(before.rfind('\n') + 1);
    if (format == Format::Ptb || !trim(rest).empty() || !trim(before).empty())
      fail(word.data(), "expected '(' to begin a tree, found {}",
           inQuotes(word));
    open.clear();
    return addNode(record, word.data(), {}, word);
  }

  Ref readTree(Record &record) {
    const char *start = cursor;
    Ref root = record.size();
    malformed.reset();
    cursor = readBrackets(record);
    checkRestOfLine();
    checkRecordSize(start, cursor);
    if (malformed)
      throw InputError(*malformed);
    return format == Format::Ptb ? dropOuterBracket(record, root) : root;
  }

  /// Returns the place after the tree that begins at the cursor.
  const char *readBrackets(Record &record) {
    const char *start = cursor, *at = start;
    if (at >= closable)
      failUnclosed(start);
    open.clear();
    for (;; at = skip(Symbol::Space, at)) {
      if (*at == '(') {
        if (marginBeginsTree && at != start && beginsTree(at)) [[unlikely]]
          break;
        if (!openBracket(record, at))
          continue;
      } else if (*at == ')') {
        if (const Value &node = record[open.back().node];
            format != Format::Sexp && node.count == 0)
          note(node.place, "expected a word or a bracket inside this bracket");
        open.pop_back();
      } else {
        std::string_view word = wordAt(at);
        if (format == Format::Ptb)
          noteCrowded(word);
        else
          addNode(record, at, {}, word);
        at = endOf(word);
        continue;
      }
      ++at;
      if (open.empty())
        return at;
      if (at == closable)
        break;
    }
    failUnclosed(start);
  }

  /// Moves past the label. Takes the word of a ptb leaf too, and returns true
  /// if `at` then stands at the leaf's ')'.
  [[gnu::always_inline]] bool openBracket(Record &record, const char *&at) {
    const char *place = at++;
    std::string_view label, word;
    if (format != Format::Parens) {
      const char *first = skip(Symbol::Space, at);
      label = between(first, skip(Symbol::Letter, first));
      at = skip(Symbol::Space, endOf(label));
    }
    if (format == Format::Sexp && label.empty())
      note(place, "an sexp list must begin with a word");
    if (format == Format::Ptb && symbolAt(at) == Symbol::Letter) {
      word = wordAt(at);
      at = skip(Symbol::Space, endOf(word));
    }
    Ref node = addNode(record, place, label, word);
    if (word.empty())
      sawLabelledPhrase |= !label.empty();
    else if (*at == ')')
      return true;
    else
      noteCrowded(word);
    open.push_back({node});
    return false;
  }

  /// Adds a child to the innermost open bracket. An absent text points nowhere.
  [[gnu::always_inline]] Ref addNode(Record &record, const char *place,
                                     std::string_view label,
                                     std::string_view word) {
    Ref node = record.add(Value::Kind::Node, place);
    if (label.data())
      record.addAttribute(node, keys::label, label);
    if (word.data())
      record.addAttribute(node, keys::word, word);
    if (!open.empty())
      record.addChild(open.back().node, open.back().lastChild, node);
    return node;
  }

  /// An outer bracket with several children stays, with an empty label.
  Ref dropOuterBracket(const Record &record, Ref outer) const {
    if (!record[record.find(outer, keys::label)].text.empty())
      return outer;
    if (record[outer].count == 1)
      return record[outer].first;
    // `((a b) (c d))` is an unlabelled parse, not two tagged words.
    if (!sawLabelledPhrase)
      fail(record[outer].place, "expected a label on this ptb bracket");
    return outer;
  }

  /// Holds an error back until the tree's end is known.
  [[gnu::noinline]] void note(const char *place, std::string_view message) {
    if (!malformed)
      malformed.emplace(place, std::string(message));
  }

  [[gnu::noinline]] void noteCrowded(std::string_view word) {
    if (!malformed)
      note(word.data(),
           fmt::format(
               "in ptb a word is the only child of its bracket, but {} is not",
               inQuotes(word)));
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
    fail(start, "this '(' is never closed: the tree lacks {} ')'", missing);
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

  struct OpenBracket {
    Ref node, lastChild = none;
  };

  std::vector<OpenBracket> open;
  const char *begin, *cursor, *end;
  const char *closable; ///< The end of the last ')'.
  const char *checked;  ///< The end of the last line checked for a stray ')'.
  Format format;
  std::optional<InputError> malformed;
  bool marginBeginsTree = false;
  bool sawLabelledPhrase = false;
};

} // namespace

std::unique_ptr<Reader> makeBracketReader(std::string_view text,
                                          Format format) {
  return std::make_unique<BracketReader>(text, format);
}

} // namespace espalier::data
