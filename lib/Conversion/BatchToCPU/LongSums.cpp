// Keeps sums of tensors from drifting, at no cost while they are short.

#include "LongSums.h"

#include "Codegen/Totals.h"

#include "espalier/Dialect/Batch/Analysis/Collisions.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

using namespace mlir;

namespace espalier::cpu {

static Expr endsRun(Expr number) {
  return ((number + 1) & (plainRunLength - 1)) == 0;
}

static int64_t spanOf(const Write &write) {
  return spanOf(tree::shapeOf(write.value.getType()), write.target.strides);
}

void Carry::emit(FrameCode &caller) const {
  caller.callShared(
      ("carry_" + stringifyCombiner(combiner)).str(),
      {total.address, part.address, toResidues, caller.integer(size)},
      [&](FrameCode &code) {
        Type real = code.machine.real;
        Ptr to{code.argument(0), real}, from{code.argument(1), real};
        auto carry = [&](Expr begin, Expr end, int64_t lanes) {
          code.loop(begin, end, code.integer(lanes), [&](Expr i) {
            Expr term = (from + i).load(lanes);
            addAt(code, combiner, to + i, code.argument(2), term);
            (from + i).store(like(term, tree::startOf(combiner)));
          });
        };
        int64_t lanes = code.machine.fuse ? code.machine.lanes : 1;
        Expr count = code.argument(3), whole = count / lanes * lanes;
        carry(code.integer(0), whole, lanes);
        carry(whole, count, 1);
      });
}

void Carry::emitIfLong(FrameCode &code) const {
  code.when(toResidues != 0, [&] { emit(code); });
}

Carry divert(FrameCode &code, Write &addition, Expr toResidues) {
  int64_t size = spanOf(addition);
  Ptr total = addition.target.base, part = code.scratch(total.element, size);
  Expr isLong = toResidues != 0,
       bytes = code.integer(size * code.machine.realBytes);
  code.when(isLong, [&] {
    code.clear(part, bytes);
    if (!addition.added)
      return;
    code.when(addition.added->load() == 0, [&] { code.clear(total, bytes); });
    addition.added->store(constant(code, code.getI8Type(), 1));
  });
  addition.target.base.address = select(isLong, part.address, total.address);
  return {tree::Combiner::Sum, total, part, toResidues, size};
}

std::optional<View> RowRuns::targetOf(batch::AddOp add) {
  auto gradient = add.getBuffer().getDefiningOp<batch::GradientOp>();
  Value value = add.getValue();
  if (!gradient || !add.getIndices().empty() || batch::repeats(add) ||
      !drifts(tree::Combiner::Sum, value.getType()))
    return std::nullopt;
  Write sum = {
      value,
      {code.gradient(code.layout.parameterOf(gradient.getParameterAttr())),
       rowMajor(tree::shapeOf(value.getType()))}};
  code.atEntry([&] {
    carries.push_back(divert(code, sum, distanceToResidues(code, add)));
    return Expr();
  });
  return sum.target;
}

void RowRuns::afterRow(Expr row) {
  if (!carries.empty())
    code.when(endsRun(row), [&] { afterLoop(); });
}

void RowRuns::afterLoop() {
  for (const Carry &carry : carries)
    carry.emitIfLong(code);
}

MemberRuns::MemberRuns(FrameCode &code, Tensors &tensors,
                       ArrayRef<Write> writes, Expr numMembers)
    : code(code), isLong(numMembers > plainRunLength) {
  for (const Write &write : writes) {
    tree::Combiner combiner = write.combiner.value_or(tree::Combiner::Max);
    if (!drifts(combiner, write.value.getType()))
      continue;
    int64_t size = spanOf(write);
    Ptr earlier = code.scratch(code.machine.real, 2 * size);
    code.when(isLong, [&] {
      code.clear(earlier, code.integer(2 * size * code.machine.realBytes));
      if (double start = tree::startOf(combiner); start != 0)
        tensors.fill({earlier, {1}}, size, start);
    });
    carries.push_back(
        {combiner, earlier, write.target.base, code.integer(size), size});
  }
}

void MemberRuns::afterMember(Expr number) {
  for (const Carry &carry : carries)
    code.when(isLong & endsRun(number), [&] { carry.emit(code); });
}

void MemberRuns::afterLoop() {
  for (const Carry &carry : carries)
    code.when(isLong, [&] {
      carry.emit(code);
      LLVM::MemcpyOp::create(code, carry.part.address, carry.total.address,
                             code.integer(carry.size * code.machine.realBytes),
                             /*isVolatile=*/false);
    });
}

} // namespace espalier::cpu
