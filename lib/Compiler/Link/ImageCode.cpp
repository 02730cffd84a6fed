// Gathers a model's programs, descriptor and weights in one object file.

#include "ImageCode.h"

#include "espalier/Model/Serialize.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/Linker/Linker.h"

using namespace llvm;

namespace espalier {

ImageCode::ImageCode(const Processor &processor) : processor(processor) {
  processor.adopt(module);
}

void ImageCode::addProgram(std::unique_ptr<llvm::Module> program) {
  if (Linker::linkModules(module, std::move(program)))
    throw Error("error: the compiler failed to link the model's programs");
  // Every program has these names, in the order of `Image::Functions`.
  std::string suffix = "." + std::to_string(functions.size() / 3);
  for (const char *name : {"pack", "forward", "backward"}) {
    Function *function = module.getFunction(name);
    function->setName(name + suffix);
    function->setLinkage(GlobalValue::InternalLinkage);
    functions.push_back(function);
  }
}

GlobalVariable *ImageCode::constant(StringRef name, Constant *value) {
  return new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                            GlobalValue::InternalLinkage, value, name);
}

Constant *ImageCode::defineImage(StringRef descriptor, StringRef weights) {
  auto integer = [&](uint64_t value) {
    return ConstantInt::get(Type::getInt64Ty(ownContext), value);
  };
  auto bytes = [&](StringRef name, StringRef text) {
    GlobalVariable *global =
        constant(name, ConstantDataArray::getString(ownContext, text,
                                                    /*AddNull=*/false));
    // Gigabytes of weights must not come between the code and its constants.
    global->setCodeModel(CodeModel::Large);
    return global;
  };
  auto *table =
      ArrayType::get(PointerType::getUnqual(ownContext), functions.size());
  Constant *members[] = {
      integer(imageABI),
      bytes("descriptor", descriptor),
      integer(descriptor.size()),
      bytes("weights", weights),
      integer(weights.size()),
      constant("functions", ConstantArray::get(table, functions))};
  static_assert(sizeof members == sizeof(Image));
  return constant("image", ConstantStruct::getAnon(members));
}

/// int name(int a, void *b) { return callee(image, a, b); }
void ImageCode::defineEntry(const std::string &name, StringRef callee,
                            Constant *image) {
  IRBuilder<> builder(ownContext);
  Type *integer = builder.getInt32Ty(), *pointer = builder.getPtrTy();
  Function *entry =
      Function::Create(FunctionType::get(integer, {integer, pointer}, false),
                       GlobalValue::ExternalLinkage, name, module);
  builder.SetInsertPoint(BasicBlock::Create(ownContext, "", entry));
  CallInst *call = builder.CreateCall(
      module.getOrInsertFunction(callee, integer, pointer, integer, pointer),
      {image, entry->getArg(0), entry->getArg(1)});
  call->setTailCall();
  builder.CreateRet(call);
  // This function runs before the processor is checked, so it uses only
  // baseline instructions.
  entry->addFnAttr("target-cpu",
                   module.getTargetTriple().isX86() ? "x86-64" : "generic");
  entry->addFnAttr("target-features", "");
}

std::string ImageCode::finish(const Descriptor &descriptor,
                              const BinaryOptions &binary) {
  Constant *image = defineImage(serialize(descriptor), binary.weights);
  if (binary.kind == BinaryOptions::Kind::Executable)
    defineEntry("main", "espalierRunImage", image);
  else
    defineEntry(binary.name + "_open", "espalier_open_image", image);
  if (binary.kind == BinaryOptions::Kind::Library)
    defineEntry("espalier_open", "espalierOpenOwnImage", image);
  return processor.emit(module, /*assembly=*/false);
}

} // namespace espalier
