// The form of a diagnostic that points into a file.

#ifndef ESPALIER_SUPPORT_DIAGNOSTIC_H
#define ESPALIER_SUPPORT_DIAGNOSTIC_H

#include <cstdint>
#include <string>
#include <string_view>

namespace espalier {

/// `file:line:column: severity: message`, the line clipped around the byte
/// `offset`, and a caret.
std::string diagnostic(std::string_view file, int64_t lineNumber,
                       std::string_view line, size_t offset,
                       std::string_view message,
                       std::string_view severity = "error");

/// Throws the Error `file: error: message`.
[[noreturn]] void failInFile(std::string_view file, std::string_view message);

} // namespace espalier

#endif
