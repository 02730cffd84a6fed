// Carries learners between libraries, each with its own copy of this code, as
// plain C: no object and no exception crosses.

#ifndef ESPALIER_LEARNERS_BOUNDARY_H
#define ESPALIER_LEARNERS_BOUNDARY_H

#include "espalier/Learners/Learner.h"

namespace espalier::learn {

/// The handle owns the learner, until its `destroy`.
espalier_learner *exportLearner(std::unique_ptr<Learner> learner);

/// A clone of a learner that any library made.
std::unique_ptr<Learner> importLearner(const espalier_learner &handle);

/// Calls the handle itself, not a clone, and so must not outlive it.
std::unique_ptr<Learner> borrowLearner(espalier_learner &handle);

/// What the handle holds, or null if another library made it.
const Learner *ownLearner(const espalier_learner &handle);

} // namespace espalier::learn

#endif
