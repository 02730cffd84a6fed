// The number by which `--keep-best` and `--patience` judge an epoch.

#ifndef ESPALIER_TRAINING_CRITERION_H
#define ESPALIER_TRAINING_CRITERION_H

#include "espalier/Model/Schema.h"

#include <string_view>

namespace espalier {

/// Both the constructor and `requireData` throw InvalidOption.
struct Criterion {
  /// With an empty `keepBest`, the loss.
  Criterion(const Schema &schema, std::string_view keepBest);

  void requireData(bool hasDev) const;
  /// With its direction, such as "min:loss".
  std::string text() const { return (falls ? "min:" : "max:") + entry->name; }

  const EntryDecl *entry = nullptr;
  int metric = -1; ///< Among the metrics; -1 is the loss.
  bool falls = true;
};

} // namespace espalier

#endif
