// `--profile`: the tables of where the time went.

#ifndef ESPALIER_LIB_COMMANDS_PROFILEREPORT_H
#define ESPALIER_LIB_COMMANDS_PROFILEREPORT_H

#include "espalier/Runtime/Profile.h"

namespace espalier::commands {

/// With no final newline. `model` is the file that lines belong to.
std::string describeProfile(const Profile &profile, const std::string &model);

} // namespace espalier::commands

#endif
