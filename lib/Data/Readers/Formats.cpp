// The one table of file formats, and the tests that tell them apart by content.

#include "Formats.h"

#include "Readers.h"

#include "espalier/Support/Text.h"

#include <algorithm>

namespace espalier {
namespace {

using namespace data;

struct FormatRow {
  Format format;
  std::string_view name;       ///< As `--format` spells it.
  std::string_view extensions; ///< With spaces between.
  /// Null for a format that cannot stand in a table's cell.
  std::unique_ptr<Reader> (*makeTreeReader)(std::string_view text) = nullptr;
};

template <Format Kind>
std::unique_ptr<Reader> makeBrackets(std::string_view text) {
  return makeBracketReader(text, Kind);
}

using enum Format;
constexpr FormatRow formats[] = {
    {Auto, "auto", ""},
    {Ptb, "ptb", ".mrg .ptb", makeBrackets<Ptb>},
    {Sexp, "sexp", "", makeBrackets<Sexp>},
    {Parens, "parens", "", makeBrackets<Parens>},
    {Conllu, "conllu", ".conllu", makeConlluReader},
    {Newick, "newick", ".nwk .newick .nw .nhx .nex .nexus", makeNewickReader},
    {Json, "json", ".json .jsonl .ndjson", makeJsonReader},
    {Parents, "parents", ".parents"},
    {Table, "table", ".csv .tsv"},
};

const FormatRow &rowOf(Format format) {
  return *std::ranges::find(formats, format, &FormatRow::format);
}

} // namespace

std::string_view nameOf(Format format) { return rowOf(format).name; }

std::optional<Format> formatNamed(std::string_view name) {
  const auto *row = std::ranges::find(formats, name, &FormatRow::name);
  return row == std::end(formats) ? std::nullopt : std::optional(row->format);
}

std::vector<std::string> formatNames() {
  std::vector<std::string> names;
  for (const FormatRow &row : formats)
    names.emplace_back(row.name);
  return names;
}

std::vector<std::string> treeFormatNames() {
  std::vector<std::string> names;
  for (const FormatRow &row : formats)
    if (row.format == Auto || row.makeTreeReader)
      names.emplace_back(row.name);
  return names;
}

} // namespace espalier

namespace espalier::data {
namespace {

constexpr size_t sampleBytes = 4096;

bool looksLikeConllu(std::string_view text) {
  bool commented = text.starts_with('#');
  while (text.starts_with('#')) {
    takeLine(text);
    text = trimLeft(text);
  }
  std::string_view line = takeLine(text);
  if (line.size() < 2 || line[0] != '1' ||
      !(isSpace(line[1]) || line[1] == '-'))
    return commented && std::ranges::count(line, '\t') == 9;
  std::vector<std::string_view> words =
      splitAtSpaces(line.substr(0, sampleBytes));
  bool tenColumns = std::ranges::count(line, '\t') == 9 || words.size() == 10;
  return tenColumns && std::ranges::count(words, "_") > 0;
}

/// In the bracket formats a blank follows a word; in Newick, only a comma.
bool looksLikeNewick(std::string_view text) {
  if (text.ends_with(';'))
    return true;
  text = text.substr(0, sampleBytes);
  if (text.find(");") != std::string_view::npos)
    return true;
  for (size_t i = 1; i < text.size(); ++i)
    if (isSpace(text[i]) && text[i] != '\n' && !isSpace(text[i - 1]) &&
        !contains(",()", text[i - 1]))
      return false;
  return text.starts_with('(') && contains(text, ',') &&
         !contains(text.substr(0, text.find(',')), ' ');
}

/// Whether the first line has cells: a separator outside brackets.
bool beginsWithCells(std::string_view text, std::string_view separators) {
  int64_t depth = 0;
  for (char c : trim(takeLine(text))) {
    depth += int{contains("([{", c)} - int{contains(")]}", c)};
    if (depth == 0 && contains(separators, c))
      return true;
  }
  return false;
}

} // namespace

std::string extensionOf(std::string_view path) {
  std::string name = foldCase(path.substr(path.rfind('/') + 1));
  if (name.ends_with(".gz"))
    name.resize(name.size() - 3);
  size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(dot);
}

std::optional<Format> formatOfExtension(std::string_view path) {
  std::string extension = extensionOf(path);
  for (const FormatRow &row : formats)
    if (std::ranges::count(splitAtSpaces(row.extensions), extension) > 0)
      return row.format;
  return std::nullopt;
}

Format formatOfTrees(std::string_view text) {
  text = trim(text);
  if (equalsIgnoringCase(text.substr(0, 6), "#nexus"))
    return Format::Newick;
  if (text.starts_with('{'))
    return Format::Json;
  if (text.starts_with('[')) {
    std::string_view inside = trimLeft(text.substr(1));
    bool json = inside.empty() || contains("{[]\"", inside.front());
    if (json || contains(text, '('))
      return json ? Format::Json : Format::Newick;
  }
  if (!text.starts_with('(') && looksLikeConllu(text))
    return Format::Conllu;
  return text.size() > 1 && looksLikeNewick(text) ? Format::Newick
                                                  : Format::Ptb;
}

Format formatOfFile(const TextFile &textFile, const Schema &schema) {
  if (std::optional<Format> format = formatOfExtension(textFile.name))
    return *format;
  std::string_view text = trim(textFile.text);
  Format trees = formatOfTrees(text);
  if (text.empty() || trees == Format::Conllu ||
      (trees == Format::Newick && text.starts_with('#')))
    return trees;
  bool severalFields = schema.arguments.size() > 1;
  if (contains("([{", text.front()))
    return severalFields && beginsWithCells(text, "\t,") ? Format::Table
                                                         : trees;
  bool table = schema.numTreeSlots != 1 || text.starts_with('"') ||
               (severalFields && beginsWithCells(text, "\t,;")) ||
               hasTableHeader(textFile, schema);
  return table ? Format::Table : trees;
}

std::unique_ptr<Reader> makeTreeReader(std::string_view text, Format format) {
  return rowOf(format).makeTreeReader(text);
}

RawExample readOnlyExample(std::string_view text, Format format,
                           Record &record) {
  std::unique_ptr<Reader> reader = makeTreeReader(text, format);
  std::optional<RawExample> example = reader->next(record);
  if (!example)
    fail(text.data(), "expected a tree, found {}", inQuotes(text));
  if (std::optional<RawExample> second = reader->next(record))
    fail(second->place, "expected one tree here, but a second begins");
  return *example;
}

void checkRecordSize(const char *begin, const char *end) {
  if (between(begin, end).size() <= limits::recordBytes)
    return;
  failFatally(begin,
              fmt::format("the example is longer than the limit of {} GiB",
                          limits::recordBytes >> 30));
}

} // namespace espalier::data
