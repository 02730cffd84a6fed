// A picture as SVG: the tree, the sum of a measure, and the adjoint by depth.

#include "espalier/Report/Picture.h"

#include "Svg.h"
#include "espalier/Support/Text.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace espalier::report {
namespace {

using svg::attribute;
using svg::label;

constexpr double boxHeight = 36, margin = 16, gap = 8, characterWidth = 6.8;
constexpr size_t longestLabel = 16;
constexpr double chartWidth = 380;

struct Box {
  std::string label;
  double x = 0, y = 0; ///< Of its centre.
  double width = 0;
};

/// Each subtree has a span of its own, so the leaves read from left to right.
struct Layout {
  explicit Layout(const Picture &picture);

  std::vector<Box> boxes;
  double width = 0, height = 0;
};

Layout::Layout(const Picture &picture) : boxes(picture.outline.size()) {
  const Outline &outline = picture.outline;
  std::vector<double> below(boxes.size()), spans(boxes.size());
  int32_t deepest = 0;
  for (int32_t node = outline.size(); node-- > 0;) {
    Box &box = boxes[node];
    box.label = shortened(picture.labelOf(node), longestLabel);
    box.width = std::max(
        62.0, 10 + characterWidth *
                       double(std::min(box.label.size(), longestLabel + 4)));
    spans[node] = std::max(below[node], box.width + gap);
    const Outline::Edge &edge = outline.edgeInto(node);
    (edge.parent < 0 ? width : below[edge.parent]) += spans[node];
    deepest = std::max(deepest, edge.depth);
  }
  // A wide tree gets tall levels, or else it would be a strip when zoomed out.
  double level = std::clamp(0.55 * width / (deepest + 1), 58.0, 800.0);
  std::vector<double> next(boxes.size());
  double nextRoot = margin;
  for (int32_t node = 0; node < outline.size(); ++node) {
    const Outline::Edge &edge = outline.edgeInto(node);
    double &left = edge.parent < 0 ? nextRoot : next[edge.parent];
    next[node] = left + (spans[node] - below[node]) / 2;
    boxes[node].x = left + spans[node] / 2;
    boxes[node].y = margin + boxHeight / 2 + level * edge.depth;
    left += spans[node];
  }
  width += 2 * margin;
  height = 2 * margin + boxHeight + level * deepest;
}

std::string tooltipOf(const Picture &picture,
                      const std::vector<Measure> &measures, int32_t node) {
  std::string text = escapeMarkup(picture.outline.describe(node));
  for (const Picture::Value &value : picture.valuesOf(node))
    text += "\n" + value.name + " = " + value.text;
  for (const Measure &measure : measures)
    text += "\n" + measure.name + " " + rounded(measure.values[node]);
  return "<title>" + text + "</title>";
}

/// An edge is as thick as the adjoint that comes down it is large.
std::string drawEdges(const Picture &picture, const Layout &layout,
                      const Measure &adjoint) {
  std::string out = "<g fill=\"none\" stroke=\"#9a9a94\">\n";
  for (const Outline::Edge &edge : picture.outline.edges()) {
    if (edge.parent < 0)
      continue;
    const Box &from = layout.boxes[edge.parent], &to = layout.boxes[edge.child];
    double strength = adjoint.strength(adjoint.values[edge.child]);
    out += svg::line(
        from.x, from.y + boxHeight / 2, to.x, to.y - boxHeight / 2,
        attribute("stroke-width",
                  std::isnan(strength) ? 1 : 0.5 + 2 * strength) +
            (picture.outline.isFirst(edge) ? "" : " stroke-dasharray=\"5 3\""));
  }
  return out + "</g>\n";
}

/// One bar of a running sum.
struct Step {
  std::string label;
  double amount;
  int32_t node = -1;
};

/// The largest parts first, and then all the others as one.
std::vector<Step> stepsOf(const Picture &picture, const Measure &measure) {
  constexpr size_t mostSteps = 10;
  auto weight = [&](int32_t node) {
    double value = measure.values[node];
    return std::isnan(value) ? INFINITY : std::abs(value);
  };
  std::vector<int32_t> nodes(measure.values.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  std::erase_if(nodes, [&](int32_t node) { return weight(node) == 0; });
  std::ranges::sort(
      nodes, {}, [&](int32_t node) { return std::pair(-weight(node), node); });
  std::vector<Step> steps;
  for (int32_t node : nodes) {
    if (steps.size() < mostSteps) {
      steps.push_back({"#" + std::to_string(node) + " " +
                           shortened(picture.labelOf(node), 11),
                       measure.values[node], node});
      continue;
    }
    if (steps.size() == mostSteps)
      steps.push_back(
          {counted(int64_t(nodes.size() - mostSteps), "other node"), 0});
    steps.back().amount += measure.values[node];
  }
  return steps;
}

} // namespace

std::string drawTree(const Picture &picture, bool standalone) {
  Layout layout(picture);
  std::vector<Measure> measures = picture.measures();
  const Measure &shown = measures[picture.firstMeasure()];
  std::string out = drawEdges(picture, layout, measures[1]);
  for (int32_t node = 0; node < picture.outline.size(); ++node) {
    const Box &box = layout.boxes[node];
    double value = shown.values[node];
    out += "<g class=\"node\"" + attribute("data-node", node) + ">" +
           (standalone ? tooltipOf(picture, measures, node) : "") +
           svg::box(box.x - box.width / 2, box.y - boxHeight / 2, box.width,
                    boxHeight, shown.colour(value),
                    " rx=\"6\" stroke=\"#9a9a94\"") +
           label(box.x, box.y - 3, "middle", escapeMarkup(box.label)) +
           label(box.x, box.y + 12, "middle", rounded(value, 4),
                 " font-size=\"10\"") +
           "</g>\n";
  }
  if (!standalone)
    return svg::document(layout.width, layout.height, out);

  constexpr double captionHeight = 28;
  std::string caption = picture.title + ": " + picture.summary();
  return svg::document(
      std::max(layout.width,
               2 * margin + characterWidth * double(caption.size())),
      layout.height + captionHeight,
      label(margin, 22, "start", escapeMarkup(caption)) +
          "<g transform=\"translate(0 " + rounded(captionHeight) + ")\">\n" +
          out + "</g>\n");
}

std::string toSvg(const Picture &picture) { return drawTree(picture, true); }

std::string drawSum(const Picture &picture, const Measure &measure) {
  constexpr double left = 120, right = chartWidth - 84, rowHeight = 19;
  std::vector<Step> steps = stepsOf(picture, measure);
  double total = 0, low = 0, high = 0;
  for (const Step &step : steps) {
    total += step.amount;
    low = std::min(low, total);
    high = std::max(high, total);
  }
  auto place = [&](double sum) {
    double x = left + (sum - low) / (high - low) * (right - left);
    return std::isfinite(x) ? x : left;
  };
  std::string out;
  double y = 0, sum = 0;
  auto addRow = [&](const Step &step, const std::string &colour) {
    double from = place(sum), to = place(sum + step.amount);
    out += "<g" + (step.node < 0 ? "" : attribute("data-node", step.node)) +
           ">" + label(0, y + 13, "start", escapeMarkup(step.label)) +
           svg::box(std::min(from, to), y + 2,
                    std::max(std::abs(to - from), 1.0), rowHeight - 4, colour) +
           label(chartWidth, y + 13, "end", rounded(step.amount)) + "</g>\n";
    sum += step.amount;
    y += rowHeight;
  };
  for (const Step &step : steps)
    addRow(step, measure.colour(std::copysign(measure.most, step.amount)));
  out += svg::line(0, y + 1, chartWidth, y + 1, " stroke=\"#9a9a94\"");
  y += 3;
  sum = 0;
  addRow({"all nodes", total}, "#55554f");
  return svg::document(chartWidth, y, out);
}

std::string drawDepths(const Picture &picture) {
  constexpr double left = 52, right = chartWidth - 14, top = 8, bottom = 138;
  const std::vector<double> &adjoints = picture.numbers.adjoints;
  Measure measure("", adjoints, true);
  if (measure.most == 0)
    return svg::document(chartWidth, 24,
                         label(0, 16, "start", "No node has an adjoint."));
  int32_t deepest = 0;
  for (const Outline::Edge &edge : picture.outline.edges())
    deepest = std::max(deepest, edge.depth);
  svg::Axis depths = svg::Axis::around(0, deepest, 1);
  svg::Axis powers =
      svg::Axis::around(std::log10(measure.least), std::log10(measure.most), 1);
  std::string out = label((left + right) / 2, bottom + 30, "middle", "depth");
  for (int i = 0; i <= depths.ticks; ++i)
    out += label(depths.place(depths.tick(i), left, right), bottom + 16,
                 "middle", rounded(depths.tick(i)));
  for (int i = 0; i <= powers.ticks; ++i) {
    double y = powers.place(powers.tick(i), bottom, top);
    out += svg::line(left, y, right, y, " stroke=\"#ddd\"") +
           label(left - 8, y + 4, "end", rounded(std::pow(10, powers.tick(i))));
  }

  std::vector<double> sums(deepest + 1), counts(deepest + 1);
  for (int32_t node = 0; node < picture.outline.size(); ++node) {
    if (!(adjoints[node] > 0 && std::isfinite(adjoints[node])))
      continue;
    int32_t depth = picture.outline.edgeInto(node).depth;
    double y = powers.place(std::log10(adjoints[node]), bottom, top);
    sums[depth] += y;
    ++counts[depth];
    out += "<circle" + attribute("data-node", node) +
           attribute("cx", depths.place(depth, left, right)) +
           attribute("cy", y) + " r=\"3\" fill=\"#3ab284\" opacity=\".55\"/>\n";
  }
  std::string points;
  for (int32_t depth = 0; depth <= deepest; ++depth)
    if (counts[depth] > 0)
      points += rounded(depths.place(depth, left, right), 4) + "," +
                rounded(sums[depth] / counts[depth], 4) + " ";
  return svg::document(chartWidth, bottom + 36,
                       out + "<polyline points=\"" + points +
                           "\" fill=\"none\" stroke=\"#1d6b4d\" "
                           "stroke-width=\"2\" pointer-events=\"none\"/>\n");
}

} // namespace espalier::report
