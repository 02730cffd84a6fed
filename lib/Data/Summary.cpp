// Says what was read: the summary of `espalier check`, and the warnings.

#include "espalier/Data/Read.h"

#include "Strings.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <cmath>

namespace espalier {
using namespace data;
namespace {

std::string withOneDecimal(double number) {
  int64_t tenths = std::llround(10 * number);
  return concat(tenths / 10, ".", tenths % 10);
}

/// The items as `describe` gives them, with commas between.
template <typename Item, typename Describe>
std::string joined(const std::vector<Item> &items, Describe describe) {
  std::string text;
  for (const Item &item : items)
    text += concat(&item == items.data() ? "" : ", ", describe(item));
  return text;
}

std::string describeFiles(const std::vector<ReadReport::File> &files) {
  std::vector<Format> formats;
  for (const ReadReport::File &file : files)
    if (std::ranges::find(formats, file.format) == formats.end())
      formats.push_back(file.format);
  return concat(files.size() == 1 ? printable(files.front().path)
                                  : counted(files.size(), "file"),
                " (", joined(formats, nameOf), ")");
}

std::string describeWords(const DataSummary::Words &words) {
  const ReadReport::Words &use = words.use;
  std::string text =
      concat("  vocab ", words.name, ": ", counted(words.size, "text"), ", ",
             counted(use.total, "use"), ", ", use.unknown, " unknown");
  if (use.unknown > 0)
    text += concat(" (",
                   withOneDecimal(100 * static_cast<double>(use.unknown) /
                                  static_cast<double>(use.total)),
                   "%), most often ", quotedList(use.commonestUnknown));
  return text + "\n";
}

} // namespace

DataSummary summarize(const Schema &schema, const Dataset &dataset,
                      const Vocabularies &vocabularies,
                      const ReadReport &report) {
  DataSummary summary;
  summary.examples = dataset.numExamples;
  summary.skipped = report.skipped;
  summary.nodes = dataset.numNodes();
  summary.files = report.files;

  for (size_t i = 0; i + 1 < dataset.treeBegin.size(); ++i) {
    int64_t size = dataset.treeBegin[i + 1] - dataset.treeBegin[i];
    if (size == 0)
      continue;
    int64_t depth = dataset.height[dataset.treeBegin[i]];
    ++summary.trees;
    summary.maxNodes = std::max(summary.maxNodes, size);
    summary.maxDepth = std::max(summary.maxDepth, depth);
    summary.meanDepth += static_cast<double>(depth);
  }
  summary.meanDepth /= static_cast<double>(std::max<int64_t>(summary.trees, 1));

  for (const ConstructorDecl &constructor : schema.constructors)
    summary.constructors.push_back({constructor.name});
  size_t slots = schema.numChildSlots;
  for (size_t node = 0; node < dataset.constructor.size(); ++node) {
    int64_t children = dataset.childBegin[(node + 1) * slots] -
                       dataset.childBegin[node * slots];
    ++summary.constructors[dataset.constructor[node]].nodes;
    summary.leaves += children == 0 ? 1 : 0;
    summary.maxChildren = std::max(summary.maxChildren, children);
  }
  std::vector<uint8_t> parents(dataset.constructor.size());
  for (int32_t child : dataset.children)
    if (parents[child] < 2)
      ++parents[child];
  summary.sharedNodes = std::ranges::count(parents, 2);

  for (size_t i = 0; i < vocabularies.size(); ++i)
    summary.vocabularies.push_back(
        {vocabularies[i].decl().name, std::ssize(vocabularies[i].texts()),
         i < report.words.size() ? report.words[i] : ReadReport::Words()});
  return summary;
}

std::string DataSummary::toText() const {
  std::string text =
      concat(counted(examples, "example"), " in ", describeFiles(files),
             skipped > 0 ? concat(", ", skipped, " skipped") : "", "\n");
  if (trees > 0) {
    text += concat(
        "  ", counted(trees, "tree"), ", ", counted(nodes, "node"), ": ",
        joined(constructors,
               [](const Constructor &constructor) {
                 return concat(constructor.nodes, " ", constructor.name);
               }),
        sharedNodes > 0 ? concat("; ", sharedNodes, " shared") : "", "\n");
    text += concat("  depth ", withOneDecimal(meanDepth), " on average and ",
                   maxDepth, " at most; up to ", counted(maxNodes, "node"),
                   " in a tree and ", counted(maxChildren, "child", "children"),
                   " of a node\n");
  }
  for (const Words &words : vocabularies)
    text += describeWords(words);
  return text;
}

std::string DataSummary::toJson() const {
  std::string json = "{";
  for (auto [key, count] :
       std::initializer_list<std::pair<const char *, int64_t>>{
           {"examples", examples},
           {"skipped", skipped},
           {"trees", trees},
           {"nodes", nodes},
           {"leaves", leaves},
           {"shared_nodes", sharedNodes},
           {"max_nodes", maxNodes},
           {"max_children", maxChildren},
           {"max_depth", maxDepth}})
    json += concat(jsonString(key), ": ", count, ", ");
  auto constructorJson = [&](const Constructor &constructor) {
    // Two trees may have constructors of one name, and keys must differ.
    auto earlier = std::count_if(constructors.data(), &constructor,
                                 [&](const Constructor &other) {
                                   return other.name == constructor.name;
                                 });
    return concat(jsonString(earlier > 0
                                 ? concat(constructor.name, "#", earlier + 1)
                                 : constructor.name),
                  ": ", constructor.nodes);
  };
  auto wordsJson = [](const Words &words) {
    return concat(jsonString(words.name), R"(: {"size": )", words.size,
                  R"(, "uses": )", words.use.total, R"(, "unknown": )",
                  words.use.unknown, R"(, "commonest_unknown": [)",
                  joined(words.use.commonestUnknown, jsonString), "]}");
  };
  auto fileJson = [](const ReadReport::File &file) {
    return concat(R"({"path": )", jsonString(file.path), R"(, "format": )",
                  jsonString(nameOf(file.format)), R"(, "examples": )",
                  file.examples, "}");
  };
  return concat(json, R"("mean_depth": )", realText(meanDepth),
                R"(, "constructors": {)", joined(constructors, constructorJson),
                R"(}, "vocabularies": {)", joined(vocabularies, wordsJson),
                R"(}, "files": [)", joined(files, fileJson), "]}");
}

std::string warningsOf(const ReadReport &report) {
  std::string text;
  for (const std::string &warning : report.warnings)
    text += warning + "\n";
  if (report.skipped == 0)
    return text;
  // A cause that was skipped is no longer an error.
  constexpr std::string_view severity = ": error: ";
  for (std::string cause : report.firstCauses) {
    if (size_t at = cause.find(severity); at != std::string::npos)
      cause.replace(at, severity.size(), ": warning: ");
    text += cause + "\n";
  }
  return concat(
      text, "warning: skipped ", counted(report.skipped, "invalid example"),
      report.skipped > std::ssize(report.firstCauses)
          ? concat("; the first ", report.firstCauses.size(), " are above")
          : "",
      "\n");
}

} // namespace espalier
