// A picture as one self-contained web page: Page.html, filled in.

#include "espalier/Report/Picture.h"

#include "espalier/Support/JsonWriter.h"
#include "espalier/Support/Text.h"

#include <algorithm>

namespace espalier::report {
namespace {

constexpr std::string_view pageTemplate =
#include "Page.inc"
    ;

void writeMeasure(JsonWriter &json, const Measure &measure) {
  json.beginObject().key("name").string(measure.name);
  json.key("texts").beginArray();
  for (double value : measure.values)
    json.string(rounded(value, 4));
  json.endArray().key("colours").beginArray();
  for (double value : measure.values)
    json.string(measure.colour(value));
  json.endArray().key("legend").beginArray();
  auto addSwatch = [&](double value) {
    json.beginArray().string(rounded(value, 3));
    json.string(measure.colour(value)).endArray();
  };
  if (std::ranges::any_of(measure.values, [](double x) { return x < 0; }))
    addSwatch(-measure.most);
  addSwatch(measure.least);
  if (measure.most > 0)
    addSwatch(measure.most);
  json.endArray().endObject();
}

/// The rows of the table that a node shows on hover.
void writeDetails(JsonWriter &json, const Picture &picture, int32_t node) {
  auto addRow = [&](const std::string &name, const std::string &text) {
    json.beginArray().string(name).string(text).endArray();
  };
  const Outline &outline = picture.outline;
  json.beginArray();
  addRow("node " + std::to_string(node),
         outline.constructorOf(node).name + " at " + outline.pathTo(node));
  for (const Outline::Field &field : outline.fieldsOf(node))
    addRow(field.name, shortened(field.text, 200));
  for (const Picture::Value &value : picture.valuesOf(node))
    addRow(value.name,
           value.text +
               (value.adjoint.empty() ? "" : "; adjoint " + value.adjoint));
  addRow("own loss", rounded(picture.numbers.losses[node]));
  addRow("adjoint", rounded(picture.numbers.adjoints[node]));
  for (const Inspection::Credit &credit : picture.numbers.credits)
    if (credit.sizes[node] != 0)
      addRow("to " + picture.nameOf(credit),
             rounded(credit.shares[node]) + " of " + rounded(credit.total) +
                 (picture.isScalar(credit)
                      ? ""
                      : "; own norm " + rounded(credit.sizes[node], 4)));
  json.endArray();
}

std::string dataOf(const Picture &picture,
                   const std::vector<Measure> &measures) {
  JsonWriter json;
  json.beginObject().key("first").integer(int64_t(picture.firstMeasure()));
  json.key("measures").beginArray();
  for (const Measure &measure : measures)
    writeMeasure(json, measure);
  json.endArray().key("details").beginArray();
  for (int32_t node = 0; node < picture.outline.size(); ++node)
    writeDetails(json, picture, node);
  // Nothing in a script element may look like a tag.
  std::string text;
  for (char c : json.endArray().endObject().take())
    text += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  return text;
}

std::string sumsOf(const Picture &picture,
                   const std::vector<Measure> &measures) {
  auto section = [&](size_t m, const std::string &title, const char *note) {
    return "<section data-measure=\"" + std::to_string(m) + "\"><h2>" + title +
           "</h2>" + drawSum(picture, measures[m]) + note + "</section>\n";
  };
  std::string html = section(0, "How the loss adds up", "");
  for (size_t m = 2; const Inspection::Credit &credit : picture.numbers.credits)
    html += section(
        m++, "How the gradient of " + picture.nameOf(credit) + " adds up",
        picture.isScalar(credit)
            ? ""
            : "<p>Each bar is a node's contribution along the whole gradient, "
              "so the bars add up to its norm.</p>");
  return html;
}

} // namespace

std::string toHtml(const Picture &picture) {
  std::vector<Measure> measures = picture.measures();
  const std::map<std::string_view, std::string> parts = {
      {"title", escapeMarkup(picture.title)},
      {"summary", "loss " + rounded(picture.numbers.loss) + ", " +
                      counted(picture.outline.size(), "node")},
      {"tree", drawTree(picture, false)},
      {"sums", sumsOf(picture, measures)},
      {"depths", drawDepths(picture)},
      {"data", dataOf(picture, measures)}};
  // In one pass, so that no text from the data is taken for a placeholder.
  std::string html;
  std::string_view rest = pageTemplate;
  for (size_t open = rest.find("{{"); open != std::string::npos;
       open = rest.find("{{")) {
    size_t close = rest.find("}}", open);
    html.append(rest.substr(0, open))
        .append(parts.at(rest.substr(open + 2, close - open - 2)));
    rest.remove_prefix(close + 2);
  }
  return html.append(rest);
}

} // namespace espalier::report
