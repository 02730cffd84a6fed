// The most that the readers take. The depth of a tree is not limited.

#ifndef ESPALIER_DATA_LIMITS_H
#define ESPALIER_DATA_LIMITS_H

#include <cstdint>

namespace espalier::limits {

/// The text of one example, and one line of a file of vectors.
constexpr uint64_t recordBytes = uint64_t{1} << 30;
/// The nodes, attributes and array elements of one example.
constexpr uint64_t recordValues = uint64_t{1} << 26;
/// The nodes, the edges and the examples of one data set, each.
constexpr uint64_t datasetItems = 2'000'000'000;
/// A gzip file of data, unpacked.
constexpr uint64_t unpackedBytes = uint64_t{1} << 31;
/// The header of a weights file, which is the format's own limit.
constexpr uint64_t weightsHeaderBytes = 100'000'000;

} // namespace espalier::limits

#endif
