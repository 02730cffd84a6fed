// A model's parameters and entry points, and where its time went.

#ifndef ESPALIER_REPORT_DESCRIPTION_H
#define ESPALIER_REPORT_DESCRIPTION_H

#include "espalier/Data/Read.h"
#include "espalier/Runtime/Profile.h"

namespace espalier::report {

/// Such as "output guess".
std::string titleOf(const EntryDecl &entry);

/// What `check` prints. `data` may be null.
std::string checkAsText(const Schema &schema, const Vocabularies &vocabularies,
                        const DataSummary *data);
std::string checkAsJson(const Schema &schema, const Vocabularies &vocabularies,
                        const DataSummary *data);

/// The tables of `--profile`. `model` is the name of the source.
std::string describeProfile(const Profile &profile, const std::string &model);

} // namespace espalier::report

#endif
