// The one exception that the runtime half throws.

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

} // namespace espalier

#endif
