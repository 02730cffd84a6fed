// An inspected example, and the forms in which `inspect` shows it.

#ifndef ESPALIER_REPORT_PICTURE_H
#define ESPALIER_REPORT_PICTURE_H

#include "espalier/Training/Inspection.h"
#include "espalier/Training/Outline.h"

namespace espalier::report {

/// A number for each node, which the nodes can be coloured by.
struct Measure {
  Measure(std::string name, const std::vector<double> &values,
          bool logarithmic = false);

  /// From -1 to 1; NaN for a value that is not finite.
  double strength(double value) const;
  /// As "#rrggbb".
  std::string colour(double value) const;

  std::string name;
  const std::vector<double> &values;
  bool logarithmic;
  /// The magnitudes that the palest and the strongest colour stand for.
  double least = 0, most = 0;
};

struct Picture {
  /// What a node function gives at one node.
  struct Value {
    std::string name, text, adjoint;
  };

  const Schema &schema;
  const Outline &outline;
  const Inspection &numbers;
  std::string title;
  /// The credit that is shown first, or null if there is none.
  const Inspection::Credit *chosen;

  const std::string &nameOf(const Inspection::Credit &credit) const {
    return schema.parameters[credit.parameter].name;
  }
  bool isScalar(const Inspection::Credit &credit) const {
    return schema.parameters[credit.parameter].shape.empty();
  }
  /// The loss, the adjoint, and then each credit.
  std::vector<Measure> measures() const;
  /// The place of `chosen` among the measures, or else the adjoint's.
  size_t firstMeasure() const {
    return chosen ? 2 + (chosen - numbers.credits.data()) : 1;
  }
  /// A node's first word or, with none, its constructor.
  std::string labelOf(int32_t node) const;
  std::vector<Value> valuesOf(int32_t node) const;
  /// Such as "loss 0.28; gradient of w -4.5".
  std::string summary() const;
};

std::string toText(const Picture &picture);
std::string toJson(const Picture &picture);
std::string toDot(const Picture &picture);
/// A file of its own, with a caption and tooltips.
std::string toSvg(const Picture &picture);
std::string toHtml(const Picture &picture);

// The parts of the page, each an <svg> element.
std::string drawTree(const Picture &picture, bool standalone);
std::string drawSum(const Picture &picture, const Measure &measure);
std::string drawDepths(const Picture &picture);

/// Printable text as it stands in HTML and XML.
std::string escapeMarkup(std::string_view text);
/// At most this many characters of UTF-8 text.
std::string shortened(std::string_view text, size_t most);

} // namespace espalier::report

#endif
