// Maps memory, and refuses what the machine cannot hold.

#include "espalier/Runtime/Memory.h"

#include "espalier/Model/ABI.h"
#include "espalier/Support/Error.h"
#include "espalier/Support/Machine.h"

#include <atomic>
#include <cstring>
#include <limits>
#include <sys/mman.h>
#include <utility>

namespace espalier {
namespace {

constexpr size_t page = size_t(4) << 10;
constexpr size_t hugePage = size_t(2) << 20;

/// The bytes of all live `Whole` blocks. The system grants more than it has
/// and kills the process when it is touched, so we keep count ourselves.
std::atomic<size_t> claimedBytes;

size_t roundUp(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

/// Blocks that are walked together (weights, gradient, optimiser state) would
/// otherwise all begin in the same cache set.
size_t nextStagger() {
  static std::atomic<size_t> blocks;
  return blocks++ * 9 * abi::alignment % page;
}

/// One huge page for blocks that are too small for one each, such as a hundred
/// matrices, which would otherwise miss the TLB. No part is used twice, so a
/// block reads as zeros.
struct alignas(abi::alignment) Slab {
  /// Its blocks, and the thread that still takes from it.
  std::atomic<int> users = 1;
  size_t taken = sizeof(Slab);
};

void release(Slab *slab) {
  if (--slab->users == 0)
    munmap(slab, hugePage);
}

Slab *newSlab() {
  void *base = mmap(nullptr, 2 * hugePage, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED)
    return nullptr;
  auto *first = static_cast<std::byte *>(base);
  size_t room = 2 * hugePage;
  std::align(hugePage, hugePage, base, room);
  munmap(first, 2 * hugePage - room);
  munmap(static_cast<std::byte *>(base) + hugePage, room - hugePage);
#ifdef MADV_HUGEPAGE
  madvise(base, hugePage, MADV_HUGEPAGE);
#endif
  return new (base) Slab;
}

/// Takes whole pages from the thread's slab. Both are null without memory.
std::pair<Slab *, std::byte *> takeFromSlab(size_t bytes) {
  thread_local std::unique_ptr<Slab, decltype(&release)> slab(nullptr, release);
  if (!slab || slab->taken + bytes > hugePage)
    slab.reset(newSlab());
  if (!slab)
    return {};
  ++slab->users;
  return {slab.get(), reinterpret_cast<std::byte *>(slab.get()) +
                          std::exchange(slab->taken, slab->taken + bytes)};
}

[[noreturn]] void refuse(int64_t bytes, std::string_view purpose) {
  throw Error("error: out of memory: cannot get " +
              std::to_string((bytes >> 20) + 1) + " MB for " +
              std::string(purpose) +
              "; use a smaller model, smaller examples or fewer threads");
}

} // namespace

int64_t saturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product)
             ? std::numeric_limits<int64_t>::max()
             : product;
}

Memory::Memory(int64_t bytes, Use use, std::string_view purpose) {
  size_t claimed = use == Use::Whole ? bytes : 0;
  // The count lacks the data set, and the system lacks what is not touched yet.
  if (claimedBytes + claimed > memoryLimit() ||
      (claimed >= hugePage && !hasRoomFor(claimed)))
    refuse(bytes, purpose);

  // The spare line lets a vector load run past the last element.
  size_t stagger = nextStagger();
  bool huge = use == Use::Whole && size_t(bytes) >= hugePage / 4;
  size_t unit = huge ? hugePage : page;
  size_t used = roundUp(stagger + bytes + abi::alignment, unit);
  if (use == Use::Whole && !huge && size_t(bytes) >= 4 * page) {
    auto [slab, first] = takeFromSlab(used);
    if (!slab)
      refuse(bytes, purpose);
    claimedBytes += claimed;
    mapping = {slab, Unmap{0, claimed}};
    start = first + stagger;
    return;
  }
  size_t mapped = used + unit - page;
  void *base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED)
    refuse(bytes, purpose);
  claimedBytes += claimed;
  mapping = {base, Unmap{mapped, claimed}};

  std::align(unit, used, base, mapped);
#ifdef MADV_HUGEPAGE
  madvise(base, used, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
  start = static_cast<std::byte *>(base) + stagger;
}

void Memory::expectRunsIn(int64_t offset, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  void *first = start + offset;
  size_t rest = bytes;
  if (rest >= 4 * hugePage && std::align(hugePage, hugePage, first, rest))
    madvise(first, rest / hugePage * hugePage, MADV_HUGEPAGE);
#endif
}

void Memory::Unmap::operator()(void *base) const {
  if (mapped)
    munmap(base, mapped);
  else
    release(static_cast<Slab *>(base));
  claimedBytes -= claimed;
}

void Reals::assign(const void *reals, Precision precision) {
  if (count == 0)
    return;
  if (precision == width) {
    std::memcpy(at(), reals, bytes());
    return;
  }
  // A file's tensors need not be aligned.
  size_t step = bytesOf(precision);
  for (int64_t i = 0; i < count; ++i) {
    float narrow = 0;
    double wide = 0;
    const std::byte *source = static_cast<const std::byte *>(reals) + i * step;
    if (precision == Precision::F32)
      std::memcpy(&narrow, source, sizeof narrow);
    else
      std::memcpy(&wide, source, sizeof wide);
    set(i, precision == Precision::F32 ? narrow : wide);
  }
}

} // namespace espalier
