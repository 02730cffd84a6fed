// What a library needs in order to offer its own model through the C API:
//
//   espalier_status espalier_open(int abi, espalier_model **model) {
//     return espalier::openModel(abi, model, [] {
//       return espalier::wrapModule(makeModule(), weights);
//     });
//   }

#ifndef ESPALIER_BINDINGS_EMBEDDING_H
#define ESPALIER_BINDINGS_EMBEDDING_H

#include "espalier/Model/Module.h"
#include "espalier/Support/FunctionRef.h"
#include "espalier/espalier.h"

#include <functional>
#include <memory>
#include <string_view>

namespace espalier {

/// Runs `body`, and turns whatever it throws into a status and the thread's
/// message. Diagnostics that it prints go into the message too.
espalier_status guard(FunctionRef<> body) noexcept;

/// Under `guard`: checks the caller's ABI number and pointer, then sets
/// `*model` to what `make` returns.
espalier_status openModel(int abi, espalier_model **model,
                          const std::function<espalier_model *()> &make);

/// `embeddedWeights` is empty, or a safetensors file that outlives the model.
/// The module's `program` must be safe to call from several threads. Throws.
espalier_model *wrapModule(std::unique_ptr<Module> module,
                           std::string_view embeddedWeights);

/// The programs that `espalier_forward` asks of a module that cannot compile,
/// besides those of the commands. For the loss and each output: the entry
/// alone; if it has a real value, with the gradient of all parameters that are
/// not frozen; and with that of all real columns too. One that does not compile
/// may be left out, at the cost of the calls that need it.
std::vector<ProgramRequest> libraryRequests(const Schema &schema);

} // namespace espalier

#endif
