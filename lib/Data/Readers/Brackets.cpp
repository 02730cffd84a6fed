// Reads the three bracket formats: ptb, sexp and parens.

#include "Readers.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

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

/// Needs no test for the end of the text, because a ')' must lie ahead. Most
/// runs have no more than one byte.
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

/// Throws if the record could not take the brackets as values.
void checkLimit(const Record &record, std::span<const Bracket> brackets) {
  uint64_t values = record.size();
  if (values + 3 * brackets.size() <= limits::recordValues)
    return;
  for (const Bracket &bracket : brackets)
    for (const char *place : {bracket.place, bracket.texts[keys::label].data(),
                              bracket.texts[keys::word].data()})
      if (place && ++values > limits::recordValues)
        failForTooManyValues(place);
}

/// Lists the brackets of one tree in a record. All of it is inlined, so that
/// its pointers stay in registers.
class GrowingTree {
public:
  explicit GrowingTree(Record &record) : record(record) {
    record.brackets = {};
    if (record.bracketRoom.empty())
      record.bracketRoom.resize(step);
    inner = record.bracketRoom.data();
    *inner = {}; // The parent of the root, which is no part of the tree.
    next = inner + 1;
    limit = inner + record.bracketRoom.size();
  }

  /// Adds a child to the innermost open bracket.
  [[gnu::always_inline]] void add(const char *place, std::string_view label,
                                  std::string_view word) {
    if (next == limit) [[unlikely]]
      grow();
    *next = {place,
             {label, word},
             static_cast<int32_t>(next - inner),
             inner->count++};
    inner->height = std::max(inner->height, 1);
    ++next;
  }
  /// Makes the newest bracket the innermost open one.
  void open() { inner = next - 1; }
  const Bracket &close() {
    const Bracket &closed = *inner;
    inner -= closed.up;
    inner->height = std::max(inner->height, closed.height + 1);
    return closed;
  }
  bool isComplete() const { return inner->up == 0; }

  [[gnu::always_inline]] void finish() const {
    record.brackets = {record.bracketRoom.data() + 1, next};
    checkLimit(record, record.brackets);
  }

private:
  static constexpr size_t step = 256;

  [[gnu::always_inline]] void grow() {
    std::vector<Bracket> &room = record.bracketRoom;
    size_t size = room.size();
    ptrdiff_t innerIndex = inner - room.data();
    if (size == room.capacity())
      checkLimit(record, std::span(room).subspan(1));
    room.resize(size + step);
    inner = room.data() + innerIndex;
    next = room.data() + size;
    limit = next + step;
  }

  Record &record;
  Bracket *inner, *next, *limit;
};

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
    if (*start == '(')
      readTree(record);
    else
      readBareWord(record);
    Ref tree = record.nodeOf(record.brackets.front());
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

  /// It must be alone on its line, or any prose would pass for trees.
  void readBareWord(Record &record) {
    std::string_view word = wordAt(cursor);
    cursor = endOf(word);
    std::string_view rest = restOfLine();
    cursor = endOf(rest);
    std::string_view before = between(begin, word.data());
    before.remove_prefix(before.rfind('\n') + 1);
    if (format == Format::Ptb || !trim(rest).empty() || !trim(before).empty())
      fail(word.data(), "expected '(' to begin a tree, found {}",
           inQuotes(word));
    GrowingTree tree(record);
    tree.add(word.data(), {}, word);
    tree.finish();
  }

  void readTree(Record &record) {
    const char *start = cursor;
    malformed.reset();
    cursor = format == Format::Ptb    ? readBrackets<Format::Ptb>(record)
             : format == Format::Sexp ? readBrackets<Format::Sexp>(record)
                                      : readBrackets<Format::Parens>(record);
    checkRestOfLine();
    checkRecordSize(start, cursor);
    if (malformed)
      throw InputError(*malformed);
    if (format == Format::Ptb)
      dropOuterBracket(record.brackets);
  }

  /// Returns the place after the tree that begins at the cursor.
  template <Format Kind>
  [[gnu::noinline]] const char *readBrackets(Record &record) {
    const char *start = cursor, *at = start;
    if (at >= closable)
      failUnclosed(start);
    GrowingTree tree(record);
    for (;; at = skip(Symbol::Space, at)) {
      if (*at == '(') {
        if (marginBeginsTree && at != start && beginsTree(at)) [[unlikely]]
          break;
        if (!openBracket<Kind>(tree, at))
          continue;
      } else if (*at == ')') {
        if (const Bracket &node = tree.close();
            Kind != Format::Sexp && node.count == 0)
          note(node.place, "expected a word or a bracket inside this bracket");
      } else {
        std::string_view word = wordAt(at);
        if (Kind == Format::Ptb)
          noteCrowded(word);
        else
          tree.add(at, {}, word);
        at = endOf(word);
        continue;
      }
      ++at;
      if (tree.isComplete()) {
        tree.finish();
        return at;
      }
      if (at == closable)
        break;
    }
    tree.finish();
    failUnclosed(start);
  }

  /// Moves past the label. Takes the word of a ptb leaf too, and returns true
  /// if `at` then stands at the leaf's ')'.
  template <Format Kind>
  [[gnu::always_inline]] bool openBracket(GrowingTree &tree, const char *&at) {
    const char *place = at++;
    std::string_view label;
    if (Kind != Format::Parens) {
      const char *first = skip(Symbol::Space, at);
      label = between(first, skip(Symbol::Letter, first));
      at = skip(Symbol::Space, endOf(label));
    }
    if (Kind == Format::Sexp && label.empty())
      note(place, "an sexp list must begin with a word");
    if (Kind == Format::Ptb && symbolAt(at) == Symbol::Letter) {
      std::string_view word = wordAt(at);
      at = skip(Symbol::Space, endOf(word));
      tree.add(place, label, word);
      if (*at == ')')
        return true;
      noteCrowded(word);
    } else {
      sawLabelledPhrase |= !label.empty();
      tree.add(place, label, {});
    }
    tree.open();
    return false;
  }

  /// An outer bracket with several children stays, with an empty label.
  void dropOuterBracket(std::span<Bracket> &brackets) const {
    const Bracket &outer = brackets.front();
    if (!outer.texts[keys::label].empty())
      return;
    if (outer.count == 1)
      brackets = brackets.subspan(1);
    // `((a b) (c d))` is an unlabelled parse, not two tagged words.
    else if (!sawLabelledPhrase)
      fail(outer.place, "expected a label on this ptb bracket");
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
