// Gathers a model's programs, descriptor and weights in one object file.

#ifndef ESPALIER_LIB_COMPILER_LINK_IMAGECODE_H
#define ESPALIER_LIB_COMPILER_LINK_IMAGECODE_H

#include "Target/Processor.h"

#include "espalier/Model/Binary.h"
#include "espalier/Model/Image.h"

#include "llvm/IR/Module.h"

namespace espalier {

class ImageCode {
public:
  explicit ImageCode(const Processor &processor);

  llvm::LLVMContext &context() { return ownContext; }
  /// In the order of the descriptor's programs.
  void addProgram(std::unique_ptr<llvm::Module> program);
  /// The object file's bytes. It defines `main` or the functions that open the
  /// model, and nothing else.
  std::string finish(const Descriptor &descriptor, const BinaryOptions &binary);

private:
  llvm::GlobalVariable *constant(llvm::StringRef name, llvm::Constant *value);
  llvm::Constant *defineImage(llvm::StringRef descriptor,
                              llvm::StringRef weights);
  void defineEntry(const std::string &name, llvm::StringRef callee,
                   llvm::Constant *image);

  const Processor &processor;
  llvm::LLVMContext ownContext;
  llvm::Module module{"model", ownContext};
  std::vector<llvm::Constant *> functions;
};

} // namespace espalier

#endif
