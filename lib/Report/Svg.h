// The few SVG elements that charts and drawings are made of.

#ifndef ESPALIER_LIB_REPORT_SVG_H
#define ESPALIER_LIB_REPORT_SVG_H

#include <string>
#include <string_view>

namespace espalier::report::svg {

/// A range widened to round numbers.
struct Axis {
  double low, step;
  int ticks;

  static Axis around(double least, double most, double finestStep);

  double tick(int i) const { return low + i * step; }
  double place(double value, double from, double to) const {
    return from + (value - low) / (ticks * step) * (to - from);
  }
};

// Text must be escaped already. `more` is further attributes, each after a
// space, as `attribute` gives them.
std::string attribute(std::string_view name, double value);
std::string label(double x, double y, std::string_view anchor,
                  std::string_view text, std::string_view more = "");
std::string line(double x1, double y1, double x2, double y2,
                 std::string_view more);
std::string box(double x, double y, double width, double height,
                std::string_view fill, std::string_view more = "");
/// On a white ground.
std::string document(double width, double height, std::string_view content);

} // namespace espalier::report::svg

#endif
