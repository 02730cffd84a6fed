// The processor that code is compiled for, and LLVM's back end for it.

#include "Processor.h"

#include "espalier/Support/Error.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

namespace espalier {

Processor::Processor(const std::string &name, bool plain) {
  // The code is already fused, tiled and vectorised. It needs only tidying,
  // which takes a fraction of the time of -O2.
  if (!plain)
    pipeline = "function(simplifycfg,early-cse<memssa>,"
               "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
               "loop(loop-unroll-full),simplifycfg,early-cse<memssa>,dce)";
  bool host = name.empty() || name == "native";
  std::string cpu = host ? llvm::sys::getHostCPUName().str() : name;
  llvm::SubtargetFeatures features;
  if (host)
    for (const auto &feature : llvm::sys::getHostCPUFeatures())
      features.AddFeature(feature.first(), feature.second);

  llvm::Triple triple(llvm::sys::getProcessTriple());
  for (auto arch :
       {triple.getArch(), llvm::Triple::x86_64, llvm::Triple::aarch64}) {
    triple.setArch(arch);
    std::string why;
    const llvm::Target *target =
        llvm::TargetRegistry::lookupTarget(triple, why);
    if (!target)
      continue;
    std::unique_ptr<llvm::MCSubtargetInfo> generic(
        target->createMCSubtargetInfo(triple, "", ""));
    if (!generic->isCPUStringValid(cpu))
      continue;
    machine.reset(target->createTargetMachine(
        triple, cpu, features.getString(), {}, llvm::Reloc::PIC_, std::nullopt,
        plain ? llvm::CodeGenOptLevel::None : llvm::CodeGenOptLevel::Less));
    if (arch != llvm::Triple::x86_64 || has("64bit"))
      return;
  }
  throw Error("error: --cpu " + cpu +
              " is not one of LLVM's names for an x86-64 or AArch64 processor, "
              "such as x86-64-v3, znver4 or neoverse-n1");
}

std::string Processor::baseline() {
  return llvm::Triple(llvm::sys::getProcessTriple()).isX86() ? "x86-64"
                                                             : "generic";
}

bool Processor::has(const std::string &feature) const {
  return machine->getMCSubtargetInfo()->checkFeatures("+" + feature);
}

BatchToCPUOptions Processor::vectors() const {
  if (!machine->getTargetTriple().isX86())
    return {16, 32};
  if (has("avx512f"))
    return {64, 32};
  return {has("avx") ? 32 : 16, 16};
}

InstructionSet Processor::instructions() const {
  InstructionSet set = {machine->getTargetTriple().getArchName().str(),
                        machine->getTargetCPU().str()};
  for (const llvm::SubtargetFeatureKV &feature :
       machine->getMCSubtargetInfo()->getEnabledProcessorFeatures())
    set.features.emplace_back(feature.Key);
  return set;
}

} // namespace espalier
