// Wording that many errors share.

#include "Error.h"

#include <tuple>

namespace espalier::frontend {

std::string suggest(StringRef name, ArrayRef<StringRef> candidates,
                    StringRef otherwise) {
  constexpr size_t longestName = 64;
  if (name.size() > longestName)
    return otherwise.str();
  // Two letters that changed places are two edits.
  unsigned allowed = name.size() < 4 ? name.size() / 3 : 2 + name.size() / 9;
  // Of names that are equally near, one of the same length is more likely to be
  // meant.
  std::tuple<unsigned, bool, StringRef> best{allowed + 1, false, ""};
  for (StringRef candidate : candidates)
    if (candidate != name && candidate.size() <= longestName)
      best = std::min(best, {name.edit_distance_insensitive(candidate),
                             candidate.size() != name.size(), candidate});
  StringRef nearest = std::get<StringRef>(best);
  return nearest.empty() ? otherwise.str()
                         : text("; did you mean '", nearest, "'?");
}

std::string listOf(ArrayRef<StringRef> names) {
  constexpr size_t shown = 8;
  std::string result;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i == shown)
      return text(result, " and ", names.size() - shown, " more");
    if (i > 0)
      result += i + 1 == names.size() ? " and " : ", ";
    result += names[i];
  }
  return result;
}

} // namespace espalier::frontend
