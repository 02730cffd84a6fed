// MLIR's opt tool, with Espalier's dialects and passes.

#include "espalier/Compiler/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  espalier::registerDialects(registry);
  espalier::registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Espalier's passes\n", registry));
}
