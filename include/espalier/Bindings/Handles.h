// What the C API's opaque handles are, for the code that implements it.

#ifndef ESPALIER_BINDINGS_HANDLES_H
#define ESPALIER_BINDINGS_HANDLES_H

#include "espalier/Bindings/Embedding.h"
#include "espalier/Bindings/LoadedModel.h"

// Each handle shares in what it needs, so they can be freed in any order.

struct espalier_model {
  std::shared_ptr<espalier::bindings::LoadedModel> loaded;
};

struct espalier_data {
  std::shared_ptr<espalier::bindings::LoadedModel> loaded;
  std::shared_ptr<const espalier::bindings::Examples> examples;
};

struct espalier_result {
  std::string json, tensors;
};

namespace espalier::bindings {

/// Reports an option that does not fit a model in the name of that model.
void inNameOf(const std::string &model, FunctionRef<> body);

/// `guard` and `inNameOf`, for a handle that must not be null.
template <typename Handle, typename Body>
espalier_status guardHandle(Handle *handle, const char *name,
                            const Body &body) noexcept {
  return guard([&] {
    LoadedModel &loaded = *given(handle, name)->loaded;
    inNameOf(loaded.name(), [&] { body(loaded); });
  });
}

/// Where a new handle goes. It holds null unless the call succeeds.
template <typename Handle>
Handle *&cleared(Handle **out, const char *name) {
  return *given(out, name) = nullptr;
}

/// Frees a handle, which may take locks as any call does.
template <typename Handle>
void dispose(Handle *handle) noexcept {
  LibraryCall call;
  if (!forkedDuringCall())
    delete handle;
}

/// What a command prints, given the options that are the command's own.
espalier_result *
captureResult(const char *const *options,
              FunctionRef<const std::vector<std::string> &> command);

} // namespace espalier::bindings

#endif
