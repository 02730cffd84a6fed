// Finds the data files of a folder.

#include "Folders.h"

#include "Formats.h"
#include "Readers.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <filesystem>

namespace espalier::data {
namespace fs = std::filesystem;
namespace {

/// In name order, without hidden files and editors' backups.
std::vector<fs::path> entriesOf(const fs::path &folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (!name.starts_with('.') && !name.ends_with('~') && name != "__MACOSX")
      entries.push_back(entry->path());
  }
  if (error)
    failInFile(folder.native(), "cannot read the folder: " + error.message());
  std::ranges::sort(entries);
  return entries;
}

bool isOneOf(std::string_view word,
             std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// Documents, models and programs often lie beside data.
bool isNeverData(const fs::path &file, const ReadOptions &options) {
  std::string extension = extensionOf(file.native());
  std::error_code error;
  return (isOneOf(foldCase(file.stem().native()),
                  {"readme", "license", "licence", "copying", "notice",
                   "source", "changelog", "authors", "makefile"}) &&
          !formatOfExtension(file.native())) ||
         isOneOf(extension, {".md", ".rst", ".pdf", ".html", ".png", ".svg",
                             ".esp", ".safetensors", ".py", ".sh", ".log",
                             ".ini", ".db", ".zip", ".bak", ".fasta", ".fa"}) ||
         std::ranges::any_of(options.attach, [&](const std::string &attached) {
           return fs::equivalent(file, attached, error);
         });
}

class Search {
public:
  Search(const Schema &schema, const ReadOptions &options, TextFiles &sources)
      : schema(schema), options(options), sources(sources) {}

  /// Sorts the folder's files, and returns the folders in it.
  std::vector<fs::path> visit(const fs::path &folder) {
    std::vector<fs::path> folders;
    std::error_code error;
    for (const fs::path &entry : entriesOf(folder)) {
      if (fs::is_directory(entry, error))
        folders.push_back(entry);
      else if (!isNeverData(entry, options))
        (isSurelyData(entry) ? data : doubtful).push_back(entry);
    }
    return folders;
  }

  std::vector<fs::path> data;
  /// Tables with no header and plain texts: data only if nothing else is.
  std::vector<fs::path> doubtful;

private:
  bool isSurelyData(const fs::path &file) {
    std::optional<Format> named = formatOfExtension(file.native());
    if (named && named != Format::Table)
      return options.format == Format::Auto || options.format == named ||
             (isBracketFormat(options.format) && named == Format::Ptb);
    size_t open = sources.size();
    const TextFile &source = sources.open(file);
    Format format = formatOfFile(source, schema);
    bool sure =
        format == Format::Table
            ? hasTableHeader(source, schema)
            : format != Format::Ptb || trimLeft(source.text).starts_with('(');
    sources.keep(open);
    return sure;
  }

  const Schema &schema;
  const ReadOptions &options;
  TextFiles &sources;
};

} // namespace

std::string parentsStem(const std::string &path) {
  fs::path file(path);
  return file.extension() == ".gz" ? file.stem().stem() : file.stem();
}

std::vector<std::string> parentsStems(const std::string &folder) {
  std::vector<std::string> stems;
  for (const fs::path &entry : entriesOf(folder))
    if (formatOfExtension(entry.native()) == Format::Parents)
      stems.push_back(parentsStem(entry));
  return stems;
}

std::vector<std::string> dataFilesOf(const std::string &folder,
                                     const Schema &schema,
                                     const ReadOptions &options,
                                     TextFiles &sources) {
  Search search(schema, options, sources);
  std::vector<fs::path> folders = search.visit(folder);
  for (bool descend = search.data.empty(); descend && !folders.empty();) {
    fs::path below = std::move(folders.back());
    folders.pop_back();
    std::error_code error;
    if (!parentsStems(below).empty())
      search.data.push_back(below);
    else if (!fs::is_symlink(below, error))
      std::ranges::move(search.visit(below), std::back_inserter(folders));
    else
      sources.warn(below.native(), "did not follow this link to a folder");
  }
  if (search.data.empty())
    std::swap(search.data, search.doubtful);
  if (search.data.empty())
    failInFile(folder, "the folder has no data files");

  std::vector<std::string> left;
  for (const auto *paths : {&search.doubtful, &folders})
    for (const fs::path &path : *paths)
      left.push_back(path.lexically_relative(folder));
  if (!left.empty())
    sources.warn(
        folder,
        fmt::format("left out {}; name a file or folder to have it read",
                    quotedList(left)));
  std::ranges::sort(search.data);
  return {search.data.begin(), search.data.end()};
}

} // namespace espalier::data
