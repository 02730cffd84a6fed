// Rewrites one of our types in a vendor's terms, to compare it with theirs.

#ifndef ESPALIER_TEST_RUNTIME_DEVICES_INPUTS_DECLARATIONS_H
#define ESPALIER_TEST_RUNTIME_DEVICES_INPUTS_DECLARATIONS_H

template <typename Ours>
struct Rewritten {
  using Type = Ours;
};

template <typename Ours>
using Official = typename Rewritten<Ours>::Type;

template <typename Ours>
struct Rewritten<Ours *> {
  using Type = Official<Ours> *;
};

template <typename Ours>
struct Rewritten<const Ours> {
  using Type = const Official<Ours>;
};

template <typename Result, typename... Parameters>
struct Rewritten<Result(Parameters...)> {
  using Type = Official<Result>(Official<Parameters>...);
};

#define STANDS_FOR(Ours, Theirs)                                               \
  template <>                                                                  \
  struct Rewritten<Ours> {                                                     \
    static_assert(sizeof(Ours) == sizeof(Theirs), "the size of " #Theirs);     \
    using Type = Theirs;                                                       \
  };

#endif
