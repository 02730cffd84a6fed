// Scores, epochs, predictions and gradients, as JSON and as text.

#ifndef ESPALIER_REPORT_RESULTS_H
#define ESPALIER_REPORT_RESULTS_H

#include "espalier/Session/Results.h"
#include "espalier/Support/JsonWriter.h"

namespace espalier::report {

/// Takes a long text piece by piece.
using Sink = FunctionRef<std::string_view>;

/// Nested arrays, from row-major reals. If `rawTensors` is not null, a tensor's
/// elements are appended there instead, and the JSON has their place.
void writeTensor(JsonWriter &json, const std::byte *reals, Precision precision,
                 std::span<const int64_t> shape, std::string *rawTensors);

// Each text ends with a newline, and each piece of JSON is one line.

std::string toJson(const Scores &scores);
std::string toText(const Scores &scores);

/// The members of an epoch's object.
void writeEpoch(JsonWriter &json, const EpochRecord &record);
std::string toJson(const EpochRecord &record);
std::string toText(const EpochRecord &record);

/// A line for each example.
std::string toJson(const Predictions &predictions, std::string *rawTensors);

void writeJson(const GradientResult &result, const Schema &schema,
               const Dataset &data, std::string *rawTensors, Sink sink);
void writeText(const GradientResult &result, const Schema &schema,
               const Dataset &data, Sink sink);
/// Diagnostics for the first few elements that failed the check or were
/// skipped. `model` is what they call the model.
std::string describeFailures(const GradientResult &result,
                             const std::string &model);

} // namespace espalier::report

#endif
