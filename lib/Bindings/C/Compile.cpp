// The one call of the C API that needs the compiler.

#include "espalier/Bindings/Handles.h"
#include "espalier/Compiler/Compiler.h"

using namespace espalier;
using namespace espalier::bindings;

espalier_status espalier_compile(int abi, const char *path,
                                 const char *const *options,
                                 espalier_model **model) {
  return openModel(abi, model, [&] {
    std::shared_ptr<LoadedModel> loaded;
    inNameOf(given(path, "path"), [&] {
      loaded = std::make_shared<LoadedModel>(
          Host{.name = "espalier", .load = compileModel}, path, options);
    });
    return new espalier_model{loaded};
  });
}
