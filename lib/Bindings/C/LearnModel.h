// The learner of a model, over its generated forward and backward code.

#ifndef ESPALIER_LIB_BINDINGS_C_LEARNMODEL_H
#define ESPALIER_LIB_BINDINGS_C_LEARNMODEL_H

#include "Handles.h"
#include "espalier/Learners/Differentiable.h"

namespace espalier::bindings {

/// With no `input` it takes nothing; with no `output` it ends with the loss.
std::unique_ptr<learn::Learner>
makeModelLearner(std::shared_ptr<SharedModel> shared, const char *input,
                 const char *output, const learn::Rule &rule);

} // namespace espalier::bindings

#endif
