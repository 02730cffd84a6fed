// Opens an emitted library's model. The library's own entry points call these
// functions with its image.

#include "espalier/Bindings/Embedding.h"
#include "espalier/Model/Image.h"

using namespace espalier;

extern "C" {

/// For `espalier_open`, which callers look up in one library by `dlsym`, along
/// with the rest of that library's API.
espalier_status espalierOpenOwnImage(const Image *image, int abi,
                                     espalier_model **model) {
  return openModel(abi, model, [&] { return openBuiltModel(*image); });
}

/// For `NAME_open`. In a program that links several libraries, the dynamic
/// linker takes the whole API from the first, this function included. So the
/// runtime that makes a model is the one that runs it, and only plain data
/// passes between libraries.
// NOLINTNEXTLINE(readability-identifier-naming)
ESPALIER_API espalier_status espalier_open_image(const Image *image, int abi,
                                                 espalier_model **model) {
  return espalierOpenOwnImage(image, abi, model);
}
}
