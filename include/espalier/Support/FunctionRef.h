// A borrowed callable. Unlike std::function it never allocates.

#ifndef ESPALIER_SUPPORT_FUNCTIONREF_H
#define ESPALIER_SUPPORT_FUNCTIONREF_H

#include <type_traits>

namespace espalier {

/// Must not outlive the callable that it was made from.
template <typename... Arguments>
class FunctionRef {
public:
  template <typename Callable>
    requires std::is_invocable_v<const Callable &, Arguments...>
  FunctionRef(const Callable &callable)
      : callable(&callable),
        trampoline([](const void *target, Arguments... arguments) {
          (*static_cast<const Callable *>(target))(arguments...);
        }) {}

  void operator()(Arguments... arguments) const {
    trampoline(callable, arguments...);
  }

private:
  const void *callable;
  void (*trampoline)(const void *, Arguments...);
};

} // namespace espalier

#endif
