// The edge of the library: exceptions and warnings end here.

#include "Handles.h"
#include "espalier/Support/Text.h"

#include <utility>

using namespace espalier;
using namespace espalier::bindings;

static thread_local std::string lastMessage;
/// Those of the thread's innermost call, or null outside a call.
static thread_local std::string *warnings = nullptr;

namespace {

class Messages final : public Observer {
  void warn(const std::string &text) override {
    if (warnings && !text.empty())
      warnings->append(warnings->empty() ? "" : "\n")
          .append(text, 0, text.size() - text.ends_with('\n'));
  }
  void note(const std::string &text) override { warn(text); }
};

struct WarningScope {
  ~WarningScope() { warnings = outer; }

  std::string text;
  std::string *outer = std::exchange(warnings, &text);
};

} // namespace

Observer &bindings::callMessages() {
  static Messages messages;
  return messages;
}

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
static espalier_status conclude(espalier_status status, const char *message) {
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
    WarningScope scope;
    body();
    return conclude(ESPALIER_OK, scope.text.c_str());
  } catch (const std::bad_alloc &) {
    return conclude(ESPALIER_OUT_OF_MEMORY,
                    "error: out of memory; use less data, a smaller model or "
                    "fewer threads");
  } catch (const std::exception &error) {
    if (std::string_view(error.what()).starts_with("error: out of memory"))
      return conclude(ESPALIER_OUT_OF_MEMORY, error.what());
    return conclude(learn::statusOf(error), error.what());
  } catch (...) {
    return conclude(ESPALIER_ERROR, "error: an unknown exception was thrown");
  }
}

void bindings::inNameOf(const std::string &model, FunctionRef<> body) {
  try {
    body();
  } catch (const InvalidOption &error) {
    throw Error(printable(model) + ": error: " + error.what());
  } catch (const UsageError &error) {
    refuse(error.what());
  }
}
