// Keeps sums of tensors from drifting, at no cost while they are short.
//
// The fused loops always add plainly. Where a sum is long they add to a part in
// scratch space, and a shared function carries that over to the total.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_LONGSUMS_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_LONGSUMS_H

#include "Tensors.h"

namespace espalier::cpu {

/// So many members, or rows, are added plainly. It is a power of two.
inline constexpr int64_t plainRunLength = 64;

/// Combines `size` elements of a part with a total, and empties the part.
struct Carry {
  tree::Combiner combiner;
  Ptr total, part;
  Expr toResidues;
  int64_t size;

  void emit(FrameCode &code) const;
  /// Does so only while there are residues.
  void emitIfLong(FrameCode &code) const;
};

/// Sends an addition to a part of its own, unless `toResidues` is 0. The result
/// must then follow the write.
Carry divert(FrameCode &code, Write &addition, Expr toResidues);

/// The additions of a step that go to the same place for every row, such as a
/// bias's gradient. Their parts last from row to row.
class RowRuns {
public:
  explicit RowRuns(FrameCode &code) : code(code) {}

  /// The target of such an addition; nothing for any other.
  std::optional<View> targetOf(batch::AddOp add);
  void afterRow(Expr row);
  void afterLoop();

private:
  FrameCode &code;
  llvm::SmallVector<Carry> carries;
};

/// The tensors that a loop reduces, which it sums in runs of members if it has
/// many.
class MemberRuns {
public:
  /// It stands before the loop. Each write combines a member with a total.
  MemberRuns(FrameCode &code, Tensors &tensors, llvm::ArrayRef<Write> writes,
             Expr numMembers);
  /// Follows the member with this number.
  void afterMember(Expr number);
  void afterLoop();

private:
  FrameCode &code;
  Expr isLong;
  llvm::SmallVector<Carry> carries;
};

} // namespace espalier::cpu

#endif
