// The one call of the C API that needs the compiler.

#include "Handles.h"
#include "espalier/Compiler/Compiler.h"

using namespace espalier;
using namespace espalier::bindings;

espalier_status espalier_compile(int abi, const char *path,
                                 const char *const *options,
                                 espalier_model **model) {
  return openModel(abi, model, [&] {
    std::shared_ptr<SharedModel> shared;
    std::string file = given(path, "path");
    inNameOf(file, [&] {
      shared = std::make_shared<SharedModel>(
          ModelSource{file, file, std::bind_front(compileModel, file)},
          parseOptions(textsOf(options)));
    });
    return new espalier_model{shared};
  });
}
