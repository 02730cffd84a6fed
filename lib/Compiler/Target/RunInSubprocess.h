// Runs a function in a forked process, so that it changes no state in this one.

#ifndef ESPALIER_LIB_COMPILER_TARGET_RUNINSUBPROCESS_H
#define ESPALIER_LIB_COMPILER_TARGET_RUNINSUBPROCESS_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>

namespace espalier {

/// The bytes that `compute` gives in a forked process. No other thread may hold
/// a lock that it takes. Throws `Error`, which names `what`.
std::string runInSubprocess(const std::string &what,
                            llvm::function_ref<std::string()> compute);

} // namespace espalier

#endif
