// The edge of the library: exceptions and printed text end here.

#include "CallOptions.h"
#include "Commands/Capture.h"
#include "espalier/Bindings/Handles.h"
#include "espalier/Support/Text.h"

using namespace espalier;
using namespace espalier::bindings;

static thread_local std::string lastMessage;

const char *espalier_version() { return ESPALIER_VERSION; }

const char *espalier_message() { return lastMessage.c_str(); }

void espalier_set_message(const char *message) {
  try {
    lastMessage = message ? message : "";
  } catch (const std::bad_alloc &) {
    lastMessage = "out of memory"; // Short enough to need none.
  }
}

const char *espalier_result_json(const espalier_result *result) {
  return result ? result->json.c_str() : "";
}

const void *espalier_result_tensors(const espalier_result *result,
                                    size_t *bytes) {
  if (bytes)
    *bytes = result ? result->tensors.size() : 0;
  return result ? result->tensors.data() : nullptr;
}

void espalier_result_free(espalier_result *result) { delete result; }

/// The volatile call goes to the definition that the program's own calls of
/// `espalier_message` go to, which may be another library's.
static espalier_status report(espalier_status status, const char *message) {
  auto *volatile set = espalier_set_message;
  set(message);
  return status;
}

espalier_status espalier::guard(FunctionRef<> body) noexcept {
  try {
    LibraryCall call;
    if (forkedDuringCall())
      throw Error("error: this process was forked during another thread's "
                  "long call, and cannot use the library; fork between calls, "
                  "or start the child afresh");
    commands::Capture capture;
    try {
      body();
    } catch (const commands::UsageError &error) {
      refuse(error.what());
    }
    if (!capture.diagnostics.empty())
      capture.diagnostics.pop_back();
    return report(ESPALIER_OK, capture.diagnostics.c_str());
  } catch (const Refusal &error) {
    return report(error.status, error.what());
  } catch (const std::bad_alloc &) {
    return report(ESPALIER_OUT_OF_MEMORY,
                  "error: out of memory; use less data, a smaller model or "
                  "fewer threads");
  } catch (const std::exception &error) {
    bool isMemory =
        std::string_view(error.what()).starts_with("error: out of memory");
    return report(isMemory ? ESPALIER_OUT_OF_MEMORY : ESPALIER_ERROR,
                  error.what());
  } catch (...) {
    return report(ESPALIER_ERROR, "error: an unknown exception was thrown");
  }
}

void bindings::inNameOf(const std::string &model, FunctionRef<> body) {
  try {
    body();
  } catch (const InvalidOption &error) {
    throw Error(printable(model) + ": error: " + error.what());
  }
}

espalier_result *
bindings::captureResult(const char *const *options,
                        FunctionRef<const std::vector<std::string> &> command) {
  std::vector<std::string> flags = textsOf(options);
  commands::Capture &capture = *commands::Capture::current;
  commands::RawTensors tensors;
  capture.tensors = takeOption(flags, "raw_tensors") ? &tensors : nullptr;
  command(flags);
  capture.tensors = nullptr;
  return new espalier_result{std::move(capture.results),
                             std::move(tensors.bytes)};
}
