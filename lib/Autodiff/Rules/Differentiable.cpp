// Registers the derivative rules.

#include "Rules.h"

#include "espalier/Autodiff/Differentiable.cpp.inc"

using namespace mlir;

void espalier::autodiff::registerRules(DialectRegistry &registry) {
  // The tree dialect loads the other two.
  registry.addExtension(+[](MLIRContext *context, tree::TreeDialect *) {
    attachArithRules(context);
    attachMathRules(context);
    attachTreeRules(context);
  });
}
