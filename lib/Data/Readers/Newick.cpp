// Reads Newick trees, bare or in the `trees` blocks of a NEXUS file.

#include "Readers.h"
#include "Text/Numbers.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <unordered_map>

namespace espalier::data {
namespace {

std::string_view unquoted(std::string_view text) {
  text = trim(text);
  bool quoted = text.size() > 1 && contains("'\"", text.front()) &&
                text.back() == text.front();
  return quoted ? text.substr(1, text.size() - 2) : text;
}

/// Removes the text up to a separator that is outside braces and quotes.
std::string_view takeAnnotation(std::string_view &text, char separator) {
  size_t size = 0;
  int64_t depth = 0;
  for (bool quoted = false; size < text.size(); ++size) {
    quoted ^= text[size] == '"';
    if (quoted)
      continue;
    depth += int{text[size] == '{'} - int{text[size] == '}'};
    if (text[size] == separator && depth <= 0)
      break;
  }
  std::string_view annotation = text.substr(0, size);
  text.remove_prefix(std::min(size + 1, text.size()));
  return annotation;
}

/// Takes `&key=value,...` or `&&NHX:key=value:...`; other comments are ignored.
void annotate(Record &record, Ref node, std::string_view comment) {
  if (!comment.starts_with('&'))
    return;
  char separator = comment.starts_with("&&NHX") ? ':' : ',';
  comment.remove_prefix(1);
  while (!comment.empty()) {
    std::string_view value = takeAnnotation(comment, separator);
    std::string_view name = unquoted(takeUntil(value, '='));
    if (!trim(value).empty())
      record.addAttribute(node, record.keys(name), unquoted(value));
  }
}

class NewickReader final : public Reader {
public:
  explicit NewickReader(std::string_view text) : rest(trimLeft(text)) {
    isNexus = equalsIgnoringCase(rest.substr(0, 6), "#nexus");
    if (isNexus)
      rest.remove_prefix(6);
  }

  std::optional<RawExample> next(Record &record) override {
    try {
      if (isNexus && !findTreeCommand(record))
        return std::nullopt;
      Ref root = record.add(Value::Kind::Node, nullptr);
      skipBlanks(&record, root);
      if (rest.empty() && !isNexus)
        return std::nullopt;
      const char *start = rest.data();
      readTree(record, root);
      checkRecordSize(start, rest.data());
      return RawExample{start, root, root};
    } catch (const InputError &) {
      takeUntil(rest, ';');
      throw;
    }
  }

private:
  struct OpenClade {
    Ref node;
    Ref lastChild;
  };

  bool take(char c) {
    bool found = rest.starts_with(c);
    rest.remove_prefix(found ? 1 : 0);
    return found;
  }

  /// Skips white space and comments, which annotate `node` if there is one.
  void skipBlanks(Record *record = nullptr, Ref node = none) {
    for (rest = trimLeft(rest); rest.starts_with('['); rest = trimLeft(rest)) {
      size_t size = 0;
      int64_t depth = 0;
      do {
        if (size == rest.size())
          failFatally(rest.data(),
                      "this '[' begins a comment that is never closed");
        depth += int{rest[size] == '['} - int{rest[size] == ']'};
        ++size;
      } while (depth > 0);
      if (record)
        annotate(*record, node, rest.substr(1, size - 2));
      rest.remove_prefix(size);
    }
  }

  /// A quote inside a label that does not begin with one is a letter.
  std::string_view takeLabel(Record &record, std::string_view stops) {
    if (rest.starts_with('\'') || rest.starts_with('"'))
      return takeQuoted(record);
    size_t size = 0;
    while (size < rest.size() && !isSpace(rest[size]) &&
           std::ranges::find(stops, rest[size]) == stops.end())
      ++size;
    std::string_view label = rest.substr(0, size);
    rest.remove_prefix(size);
    return label;
  }

  std::string_view takeQuoted(Record &record) {
    std::optional<Quoted> quoted = scanQuoted(rest);
    if (!quoted)
      failFatally(rest.data(), "this quote is never closed");
    rest.remove_prefix(quoted->inside.size() + 2);
    return record.unescape(*quoted);
  }

  void readTree(Record &record, Ref node) {
    if (rest.empty() || rest.starts_with(';'))
      fail(rest.data(), "expected a tree, found nothing");
    const char *start = rest.data();
    open.clear();
    while (true) {
      record[node].place = rest.data();
      if (take('(')) {
        open.push_back({node, none});
      } else {
        readNameAndLength(record, node);
        while (!open.empty() && take(')')) {
          readNameAndLength(record, open.back().node);
          open.pop_back();
        }
        if (open.empty() || !take(','))
          break;
      }
      node = record.add(Value::Kind::Node, nullptr);
      record.addChild(open.back().node, open.back().lastChild, node);
      skipBlanks(&record, node);
    }
    // Only a tree in brackets is known to be whole without its ';'.
    if (!open.empty() || !(take(';') || (rest.empty() && *start == '(')))
      failUnexpected(record);
  }

  [[noreturn]] void failUnexpected(const Record &record) const {
    if (!open.empty() && (rest.empty() || rest.starts_with(';')))
      fail(record[open.back().node].place,
           "this '(' is never closed: the tree lacks {} ')'", open.size());
    if (rest.starts_with(')'))
      fail(rest.data(),
           "this ')' closes nothing: the tree has more ')' than '('");
    std::string_view found =
        rest.substr(0, rest.find_first_of("(),:; \t\n", 1));
    bool isWord = !rest.empty() && !contains("(,:]", rest.front());
    fail(rest.data(), "expected {}, found {}{}",
         open.empty() ? "';'" : "',' or ')'",
         rest.empty() ? "the end of the text" : inQuotes(found),
         isWord ? "; a label with spaces needs single quotes" : "");
  }

  void readNameAndLength(Record &record, Ref node) {
    constexpr std::string_view stops = ",:)(;[]";
    skipBlanks(&record, node);
    const char *place = rest.data();
    std::string_view name = takeLabel(record, stops);
    skipBlanks(&record, node);
    if (take(':')) {
      skipBlanks(&record, node);
      const char *start = rest.data();
      std::string_view length = takeLabel(record, stops);
      if (!length.empty() && !parseReal(length))
        fail(start, "expected a branch length, found {}", inQuotes(length));
      skipBlanks(&record, node);
      if (!length.empty())
        record.addAttribute(node, keys::length, length, start);
    }
    if (!translation.empty() && record[node].count == 0)
      if (auto found = translation.find(std::string(name));
          found != translation.end())
        name = found->second;
    if (!name.empty())
      record.addAttribute(node, keys::name, name, place);
  }

  /// A word or a punctuation mark of NEXUS; empty at the end.
  std::string_view takeToken(Record &record) {
    constexpr std::string_view stops = ",;=[";
    skipBlanks();
    if (rest.empty() || !contains(stops, rest.front()))
      return takeLabel(record, stops);
    rest.remove_prefix(1);
    return {rest.data() - 1, 1};
  }

  /// Runs the commands up to the '=' of the next tree.
  bool findTreeCommand(Record &record) {
    while (!rest.empty()) {
      std::string_view token = takeToken(record);
      auto is = [&](const char *word) {
        return equalsIgnoringCase(token, word);
      };
      bool isTree = inTreesBlock && (is("tree") || is("utree"));
      if (is("begin")) {
        inTreesBlock = equalsIgnoringCase(takeToken(record), "trees");
        translation.clear();
      } else if (inTreesBlock && is("translate")) {
        readTranslation(record);
        continue;
      }
      for (; token != ";" && !rest.empty(); token = takeToken(record))
        if (isTree && token == "=")
          return true;
      if (isTree)
        fail(rest.data() - 1, "expected '=' and a tree in this command");
    }
    return false;
  }

  void readTranslation(Record &record) {
    for (std::string_view mark = ","; mark != ";";) {
      std::string_view token = takeToken(record);
      if (token == ";")
        return;
      std::string_view name = takeToken(record);
      skipBlanks();
      if (name == "," || name == ";" ||
          !(rest.starts_with(',') || rest.starts_with(';')))
        failFatally(rest.data(),
                    "expected a token, a name and ',' or ';' in the translate "
                    "table; a name with spaces needs single quotes");
      translation[std::string(token)] = name;
      mark = takeToken(record);
    }
  }

  std::string_view rest;
  std::vector<OpenClade> open;
  std::unordered_map<std::string, std::string> translation;
  bool isNexus = false, inTreesBlock = false;
};

} // namespace

std::unique_ptr<Reader> makeNewickReader(std::string_view text) {
  return std::make_unique<NewickReader>(text);
}

} // namespace espalier::data
