// Words texts, numbers, lists and tables for people.

#ifndef ESPALIER_SUPPORT_TEXT_H
#define ESPALIER_SUPPORT_TEXT_H

#include "espalier/Support/Unicode.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace espalier {

/// Safe for a terminal: control characters, marks that reorder text and bytes
/// that are not UTF-8 become escapes such as `\x1b`.
std::string printable(std::string_view text);

/// Printable, in single quotes, and cut short if it is long: for messages.
std::string inQuotes(std::string_view text);

/// A JSON string, with its quotes. It holds no control character, and a byte
/// that is not UTF-8 becomes U+FFFD.
std::string jsonString(std::string_view text);
void appendJsonString(std::string &out, std::string_view text);

/// "1 child", "2 children". The plural defaults to the singular with an s.
std::string counted(int64_t count, std::string_view singular,
                    std::string_view plural = {});
/// With `digits` significant digits.
std::string rounded(double value, int digits = 6);
/// The shortest text that reads back as the same number.
std::string realText(double number);
/// "[2, 3]".
std::string shapeText(const std::vector<int64_t> &shape);

/// "a", "a or b", "a, b or c".
std::string listAlternatives(const std::vector<std::string> &names);
/// "'a', 'b' and 'c'", cut short if there are many.
std::string quotedList(const std::vector<std::string> &texts,
                       std::string_view conjunction = "and");
/// Rows in aligned columns, each with its newline.
std::string tabulate(const std::vector<std::vector<std::string>> &rows);

} // namespace espalier

#endif
