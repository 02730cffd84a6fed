// Sorts a model's options into those that compile it, those that hold for every
// call, and those of one call.

#include "Handles.h"

#include "espalier/Support/Text.h"

namespace espalier::bindings {
namespace {

bool choosesDevice(const FlagUse &use) { return use.flag->key() == "device"; }

FlagUses parseLaterOptions(const std::vector<std::string> &options) {
  FlagUses uses = parseOptions(options);
  for (const FlagUse &use : uses)
    if (decidesCompilation(*use.flag))
      refuse("the option " + inQuotes(use.flag->key()) +
             " can be given only when the model is compiled");
  return uses;
}

} // namespace

SharedModel::SharedModel(ModelSource source, const FlagUses &flags)
    : Session(std::move(source), Command::Check, flags, callMessages()),
      standing(flags) {
  std::erase_if(standing, [](const FlagUse &use) {
    return decidesCompilation(*use.flag) || choosesDevice(use) ||
           (use.flag->traits & Flag::StartsFresh);
  });
}

void SharedModel::configure(const std::vector<std::string> &options) {
  FlagUses uses = parseLaterOptions(options);
  for (const FlagUse &use : uses)
    if (use.flag->traits & Flag::StartsFresh)
      refuse("the option " + inQuotes(use.flag->key()) +
             " acts once; give it to the first call that can use it");
  std::unique_lock lock(configuring);
  FlagUses next = standing;
  overrideFlags(next, uses);
  Settings settings = makeSettings(Command::Check, next, schema().defaults);
  std::erase_if(next, choosesDevice);
  standing = std::move(next);
  lock.unlock();
  if (settings.has("device") || settings.has("seed"))
    state().configure(settings);
}

Settings SharedModel::settingsFor(Command command,
                                  const std::vector<std::string> &options) {
  FlagUses uses = parseLaterOptions(options);
  for (const FlagUse &use : uses)
    if (!use.flag->group->serves(command) || choosesDevice(use))
      refuse(inQuotes(use.flag->key()) + " is not an option of this call");
  std::scoped_lock lock(configuring);
  FlagUses flags = standing;
  std::erase_if(flags, [&](const FlagUse &use) {
    return !use.flag->group->serves(command);
  });
  overrideFlags(flags, uses);
  return makeSettings(command, flags, schema().defaults);
}

} // namespace espalier::bindings
