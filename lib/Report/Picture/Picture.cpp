// What all forms of a picture share, and those that are plain text: the
// indented tree, JSON and DOT.

#include "espalier/Report/Picture.h"

#include "espalier/Support/JsonWriter.h"
#include "espalier/Support/Text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <fmt/format.h>

namespace espalier::report {

Measure::Measure(std::string name, const std::vector<double> &values,
                 bool logarithmic)
    : name(std::move(name)), values(values), logarithmic(logarithmic) {
  for (double value : values)
    if (std::isfinite(value))
      most = std::max(most, std::abs(value));
  if (!logarithmic)
    return;
  least = most / 10;
  for (double value : values)
    if (value > 0)
      least = std::min(least, value);
}

double Measure::strength(double value) const {
  if (!std::isfinite(value))
    return NAN;
  if (value == 0)
    return 0;
  if (logarithmic)
    return 0.05 + 0.95 * (std::log(value) - std::log(least)) /
                      (std::log(most) - std::log(least));
  return std::copysign(std::sqrt(std::abs(value) / most), value);
}

std::string Measure::colour(double value) const {
  using Rgb = std::array<int, 3>;
  constexpr Rgb pale = {244, 244, 241}, positive = {240, 134, 48},
                negative = {74, 156, 222}, size = {58, 178, 132};
  double part = strength(value);
  if (std::isnan(part))
    return "#e86ad0";
  const Rgb &full = logarithmic ? size : part < 0 ? negative : positive;
  std::string text = "#";
  for (size_t c = 0; c < full.size(); ++c)
    text += fmt::format(
        "{:02x}", std::lround(pale[c] + std::abs(part) * (full[c] - pale[c])));
  return text;
}

std::vector<Measure> Picture::measures() const {
  std::vector<Measure> all = {{"own loss", numbers.losses},
                              {"adjoint", numbers.adjoints, true}};
  for (const Inspection::Credit &credit : numbers.credits)
    all.emplace_back("gradient of " + nameOf(credit), credit.shares);
  return all;
}

std::string Picture::labelOf(int32_t node) const {
  std::vector<Outline::Field> fields = outline.fieldsOf(node);
  for (const Outline::Field &field : fields)
    if (field.isWord)
      return field.text;
  std::string label = outline.constructorOf(node).name;
  if (!fields.empty() && !fields[0].text.starts_with('['))
    label += " " + fields[0].text;
  return label;
}

std::vector<Picture::Value> Picture::valuesOf(int32_t node) const {
  std::vector<Value> values;
  for (const Inspection::Function &function : numbers.functions) {
    const ValueType &type = function.probe.type;
    if (function.probe.tree != outline.constructorOf(node).tree)
      continue;
    double size = function.sizes[node];
    std::string text = describeReals(
        type.shape, &function.firstElements[size_t(node) * realsDescribed]);
    if (type.kind == ValueType::Kind::Bool)
      text = size != 0 ? "true" : "false";
    else if (type.kind == ValueType::Kind::Int)
      text = rounded(size, 17);
    else if (elementsOf(type.shape) > realsDescribed)
      text += " norm " + rounded(size, 3);
    values.push_back(
        {function.probe.name, text,
         function.adjoints.empty() ? "" : rounded(function.adjoints[node], 4)});
  }
  return values;
}

std::string Picture::summary() const {
  std::string text = "loss " + rounded(numbers.loss);
  if (chosen)
    text += "; gradient of " + nameOf(*chosen) +
            (isScalar(*chosen) ? " " : ", norm ") + rounded(chosen->total);
  return text;
}

std::string shortened(std::string_view text, size_t most) {
  std::string_view rest = text;
  for (size_t i = 1; i < most && !rest.empty(); ++i)
    takeCharacter(rest);
  size_t cut = text.size() - rest.size();
  if (!rest.empty())
    takeCharacter(rest);
  return rest.empty() ? std::string(text)
                      : std::string(text.substr(0, cut)) + "…";
}

std::string escapeMarkup(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    // XML has no way to write U+FFFE and U+FFFF.
    char32_t c = takeCharacter(text);
    if (c == '&' || c == '<' || c == '>' || c == '"')
      out += fmt::format("&#{};", int(c));
    else
      appendCharacter(out,
                      c == 0xFFFE || c == 0xFFFF || c == notUtf8 ? 0xFFFD : c);
  }
  return out;
}

/// Past some depth the indentation stops, or a chain's text would be quadratic.
static std::string indentation(int32_t depth) {
  constexpr int32_t deepest = 32;
  return std::string(2 * size_t(std::min(depth, deepest)), ' ') +
         (depth > deepest ? "(depth " + std::to_string(depth) + ") " : "");
}

std::string toText(const Picture &picture) {
  const Inspection &numbers = picture.numbers;
  const Inspection::Credit *chosen = picture.chosen;
  std::vector<std::vector<std::string>> rows = {
      {"node", "own loss", "adjoint",
       chosen ? "to " + picture.nameOf(*chosen) : "", "tree"}};
  for (const Outline::Edge &edge : picture.outline.edges()) {
    int32_t node = edge.child;
    std::string text = indentation(edge.depth) + edge.name() + ": ";
    if (!picture.outline.isFirst(edge)) {
      rows.push_back(
          {"", "", "", "", text + "node " + std::to_string(node) + " again"});
      continue;
    }
    text += picture.outline.describe(node);
    for (const Picture::Value &value : picture.valuesOf(node))
      text += "  " + value.name + " = " + value.text;
    rows.push_back({std::to_string(node), rounded(numbers.losses[node]),
                    rounded(numbers.adjoints[node]),
                    chosen ? rounded(chosen->shares[node]) : "", text});
  }
  rows.push_back({"all", rounded(numbers.loss)});
  if (chosen)
    rows.back().insert(rows.back().end(), {"", rounded(chosen->total)});
  return picture.title + ": " + picture.summary() + "\n" + tabulate(rows);
}

static void writeNode(JsonWriter &json, const Picture &picture, int32_t node) {
  const Outline &outline = picture.outline;
  const Inspection &numbers = picture.numbers;
  json.beginObject().key("parent");
  if (int32_t parent = outline.edgeInto(node).parent; parent >= 0)
    json.integer(parent);
  else
    json.null();
  json.key("constructor").string(outline.constructorOf(node).name);
  json.key("fields").beginObject();
  for (const Outline::Field &field : outline.fieldsOf(node))
    json.key(field.name).string(field.text);
  json.endObject().key("values").beginObject();
  for (const Inspection::Function &function : numbers.functions)
    if (function.probe.tree == outline.constructorOf(node).tree)
      json.key(function.probe.name).real(function.sizes[node]);
  json.endObject().key("loss").real(numbers.losses[node]);
  json.key("adjoint").real(numbers.adjoints[node]);
  json.key("contributions").beginObject();
  for (const Inspection::Credit &credit : numbers.credits)
    json.key(picture.nameOf(credit)).real(credit.shares[node]);
  json.endObject().endObject();
}

std::string toJson(const Picture &picture) {
  JsonWriter json;
  json.beginObject().key("loss").real(picture.numbers.loss);
  json.key("gradients").beginObject();
  for (const Inspection::Credit &credit : picture.numbers.credits)
    json.key(picture.nameOf(credit)).real(credit.total);
  json.endObject().key("nodes").beginArray();
  for (int32_t node = 0; node < picture.outline.size(); ++node)
    writeNode(json, picture, node);
  return json.endArray().endObject().takeLine();
}

/// Graphviz reads entities and backslashes within a quoted string too.
static std::string escapeDot(std::string_view text) {
  std::string out;
  for (char c : escapeMarkup(text))
    out.append(c == '\\' ? 2 : 1, c);
  return out;
}

std::string toDot(const Picture &picture) {
  const Outline &outline = picture.outline;
  std::vector<Measure> measures = picture.measures();
  const Measure &shown = measures[picture.firstMeasure()];
  std::string dot =
      "digraph {\n  graph [ordering=out, labelloc=t, fontname=Helvetica, "
      "label=\"" +
      escapeDot(picture.title + ": " + picture.summary()) +
      "\"]\n  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, "
      "fontsize=11]\n  edge [arrowhead=none, fontname=Helvetica, fontsize=9]\n";
  for (int32_t node = 0; node < outline.size(); ++node) {
    std::string label = escapeDot(outline.describe(node));
    for (const Picture::Value &value : picture.valuesOf(node))
      label += "\\n" + value.name + " = " + value.text;
    for (const Measure &measure : measures)
      if (&measure <= &measures[1] || &measure == &shown)
        label += "\\n" + measure.name + " " + rounded(measure.values[node]);
    dot += "  n" + std::to_string(node) + " [fillcolor=\"" +
           shown.colour(shown.values[node]) + "\", label=\"" + label + "\"]\n";
  }
  for (const Outline::Edge &edge : outline.edges())
    if (edge.parent >= 0)
      dot += "  n" + std::to_string(edge.parent) + " -> n" +
             std::to_string(edge.child) + " [label=\"" + edge.name() + "\"]\n";
  return dot + "}\n";
}

} // namespace espalier::report
