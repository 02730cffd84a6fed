// All that decides a run's result, as its checkpoints record it.

#ifndef ESPALIER_TRAINING_RUNRECORD_H
#define ESPALIER_TRAINING_RUNRECORD_H

#include "espalier/Training/Options.h"
#include "espalier/Training/Weights.h"

namespace espalier {

/// Named facts, such as "--batch" and "fn state". Later releases compare their
/// own facts with those of old checkpoints, so a fact's text must never change.
/// A fact that only one side has is no difference.
class RunRecord {
public:
  /// The options, and the source of the loss and of the metric that is watched.
  RunRecord(const Schema &schema, const TrainingOptions &options);

  /// A fact whose text users know, and one whose text is only a digest.
  void addValue(std::string name, std::string text);
  void addDigest(std::string name, std::string text);
  /// Digests of the trees and of each field, in the part that `needs` names.
  /// They do not depend on the files' names, format or layout.
  void addData(const std::string &name, const Schema &schema,
               const Needs &needs, const Dataset &data);

  /// A phrase for each difference from the run that wrote the checkpoint.
  std::vector<std::string> changesSince(const WeightsFile &checkpoint) const;
  void writeTo(Metadata &metadata) const;

private:
  struct Fact {
    std::string name, text;
    bool isDigest;
  };
  void addOptimizers(const Schema &schema, const TrainingOptions &options);
  void addSources(const EntryDecl &entry);

  std::vector<Fact> facts;
};

} // namespace espalier

#endif
