// Links object code into this process, with ORC.

#include "Loader.h"

#include "espalier/Support/Error.h"

#include "llvm/ExecutionEngine/Orc/LLJIT.h"

namespace espalier {

static void check(llvm::Error error) {
  if (error)
    throw Error("error: cannot load the compiled model: " +
                llvm::toString(std::move(error)));
}

template <typename T>
static T check(llvm::Expected<T> value) {
  check(value.takeError());
  return std::forward<T>(*value);
}

Loader::Loader() = default;
Loader::~Loader() = default;

void Loader::load(const std::string &object, Program &program) {
  if (!jit)
    jit = check(llvm::orc::LLJITBuilder().create());
  // Every program defines the same three names.
  llvm::orc::JITDylib &library =
      check(jit->createJITDylib(std::to_string(numLoaded++)));
  check(jit->addObjectFile(library,
                           llvm::MemoryBuffer::getMemBufferCopy(object)));
  auto find = [&](llvm::StringRef name) {
    return check(jit->lookup(library, name));
  };
  program.pack = find("pack").toPtr<abi::PackFunction>();
  program.forward = find("forward").toPtr<abi::SweepFunction>();
  program.backward = find("backward").toPtr<abi::SweepFunction>();
}

} // namespace espalier
