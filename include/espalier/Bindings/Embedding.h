// What a library needs in order to offer its own model through the C API.

#ifndef ESPALIER_BINDINGS_EMBEDDING_H
#define ESPALIER_BINDINGS_EMBEDDING_H

#include "espalier/Model/Image.h"
#include "espalier/Support/FunctionRef.h"
#include "espalier/espalier.h"

#include <functional>

namespace espalier {

/// Runs `body`, and turns whatever it throws into a status and the thread's
/// message. Warnings go into the message too.
espalier_status guard(FunctionRef<> body) noexcept;

/// Under `guard`: checks the caller's ABI number and pointer, then sets
/// `*model` to what `make` returns.
espalier_status openModel(int abi, espalier_model **model,
                          const std::function<espalier_model *()> &make);

/// The image must outlive the model. Throws.
espalier_model *openBuiltModel(const Image &image);

} // namespace espalier

#endif
