// The dialects and passes of the compiler, for it and for espalier-opt.

#ifndef ESPALIER_COMPILER_REGISTRATION_H
#define ESPALIER_COMPILER_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace espalier {

void registerDialects(mlir::DialectRegistry &registry);
void registerPasses();

} // namespace espalier

#endif
