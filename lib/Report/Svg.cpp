// The few SVG elements that charts and drawings are made of.

#include "Svg.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <cmath>

namespace espalier::report::svg {

Axis Axis::around(double least, double most, double finestStep) {
  double wanted = std::max((most - least) / 5, finestStep);
  double step = std::pow(10, std::floor(std::log10(wanted)));
  for (double factor : {2.0, 2.5, 2.0})
    if (step < wanted)
      step *= factor;
  double low = std::floor(least / step) * step;
  return {low, step, std::max(1, int(std::ceil((most - low) / step)))};
}

static std::string coordinate(double value) {
  return rounded(std::round(value * 10) / 10, 12);
}

std::string attribute(std::string_view name, double value) {
  return (" " + std::string(name) + "=\"").append(coordinate(value)) + "\"";
}

std::string label(double x, double y, std::string_view anchor,
                  std::string_view text, std::string_view more) {
  return "<text" + attribute("x", x) + attribute("y", y) + " text-anchor=\"" +
         std::string(anchor) + "\"" + std::string(more) + ">" +
         std::string(text) + "</text>\n";
}

std::string line(double x1, double y1, double x2, double y2,
                 std::string_view more) {
  return "<line" + attribute("x1", x1) + attribute("y1", y1) +
         attribute("x2", x2) + attribute("y2", y2) + std::string(more) + "/>\n";
}

std::string box(double x, double y, double width, double height,
                std::string_view fill, std::string_view more) {
  return "<rect" + attribute("x", x) + attribute("y", y) +
         attribute("width", width) + attribute("height", height) + " fill=\"" +
         std::string(fill) + "\"" + std::string(more) + "/>\n";
}

std::string document(double width, double height, std::string_view content) {
  return "<svg xmlns=\"http://www.w3.org/2000/svg\"" +
         attribute("width", width) + attribute("height", height) +
         " viewBox=\"0 0 " + coordinate(width) + " " + coordinate(height) +
         "\" font-family=\"sans-serif\" font-size=\"12\">\n" +
         box(0, 0, width, height, "white") + std::string(content) + "</svg>\n";
}

} // namespace espalier::report::svg
