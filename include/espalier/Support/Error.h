// The exceptions that the runtime half throws.

#ifndef ESPALIER_SUPPORT_ERROR_H
#define ESPALIER_SUPPORT_ERROR_H

#include <stdexcept>
#include <string>

namespace espalier {

/// A fault in a model, its data or its weights. `what()` is the finished
/// diagnostic with no final newline: `file:line:column: error: ...`, the line
/// and a caret, as far as the place is known.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// An option that cannot be used. `what()` is the cause alone, since only the
/// caller knows where the option was written.
class InvalidOption : public Error {
public:
  using Error::Error;
};

} // namespace espalier

#endif
