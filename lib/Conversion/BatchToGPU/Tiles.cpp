// A workgroup's tile of a matrix product, and the vectors that go into it.

#include "Tiles.h"

using namespace mlir;

namespace espalier::gpu {

/// A slab is the part of a factor that is in workgroup memory. It holds this
/// much of each line.
static constexpr int64_t slabBytes = 128;
/// Padding each line of a slab spreads its elements over the memory's banks.
/// With 4, one load can still read four elements.
static constexpr int64_t padding = 4;

Tile::Tile(KernelCode &code, int64_t mostDepth)
    : code(code),
      slabDepth(std::clamp(powerOfTwoFor(mostDepth), threads / height,
                           slabBytes / code.layout.realBytes)),
      rowSlab(code.shared(code.layout.real, slabDepth * (height + padding))),
      columnSlab(code.shared(code.layout.real, slabDepth * (width + padding))),
      firstRow(quotient(code.thread(), width / square) * square),
      firstColumn(remainder(code.thread(), width / square) * square) {
  static_assert(height * width == threads * square * square);
}

Exprs Tile::zeros() {
  Exprs sums(square * square, constant(code, code.layout.real, 0));
  return sums;
}

/// Neighbouring threads fetch neighbours in memory.
void Tile::addFetches(const Factor &factor, Ptr slab, int64_t lines,
                      SmallVectorImpl<Fetch> &fetches) {
  int64_t run = factor.alongDepth ? slabDepth : lines;
  Expr inner = remainder(code.thread(), run),
       outer = quotient(code.thread(), run);
  Factor::Line opened;
  for (int64_t round = 0; round < lines * slabDepth / threads; ++round) {
    Expr line = outer + round * (threads / run), depth = inner;
    if (!factor.alongDepth)
      std::swap(line, depth);
    if (factor.alongDepth || round == 0)
      opened = factor.open(line);
    fetches.push_back(
        {opened, depth, slab + (depth * (lines + padding) + line)});
  }
}

Exprs Tile::multiplySlabs(const Exprs &sums) {
  return code.fold(
      code.small(0), code.small(slabDepth), code.small(1), sums,
      [&](Expr depth, Exprs next) {
        Ptr rows = rowSlab + (depth * (height + padding) + firstRow),
            columns = columnSlab + (depth * (width + padding) + firstColumn);
        Exprs right;
        for (int64_t j = 0; j < square; ++j)
          right.push_back((columns + j).load());
        for (int64_t i = 0; i < square; ++i) {
          Expr left = (rows + i).load();
          for (int64_t j = 0; j < square; ++j)
            next[i * square + j] =
                multiplyAdd(left, right[j], next[i * square + j]);
        }
        return next;
      });
}

Exprs Tile::accumulate(const Exprs &sums, const Factor &rows,
                       const Factor &columns, Expr depth) {
  SmallVector<Fetch> fetches;
  addFetches(rows, rowSlab, height, fetches);
  addFetches(columns, columnSlab, width, fetches);
  SmallVector<Type> types(sums.size(), code.layout.real);
  // The first round only fetches.
  Expr begin = zeroUnless(depth > 0, code.small(-slabDepth));
  return code.fold(
      begin, depth, code.small(slabDepth), sums,
      [&](Expr first, const Exprs &soFar) {
        Exprs ahead = llvm::map_to_vector(fetches, [&](const Fetch &fetch) {
          Expr at = first + slabDepth + fetch.depth;
          return zeroUnless(at < depth, fetch.line(min(at, depth - 1)));
        });
        Exprs next = code.branch(first >= 0, types, [&](bool taken) {
          return taken ? multiplySlabs(soFar) : soFar;
        });
        code.barrier();
        for (auto [fetch, value] : llvm::zip(fetches, ahead))
          fetch.place.store(value);
        code.barrier();
        return next;
      });
}

void Tile::forSums(const Exprs &sums, Expr rows, Expr columns,
                   function_ref<Ptr(Expr)> rowAddress,
                   function_ref<void(Ptr, Expr)> body) {
  for (int64_t i = 0; i < square; ++i)
    code.when(firstRow + i < rows, [&] {
      Ptr first = rowAddress(firstRow + i) + firstColumn;
      for (int64_t j = 0; j < square; ++j)
        code.when(firstColumn + j < columns,
                  [&] { body(first + j, sums[i * square + j]); });
    });
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

Vectors::Vectors(TaskCode &code, Value buffer, Value choice)
    : code(code), perRow(batch::vectorsOf(buffer)), choice(choice) {
  code.decl.vectors = perRow;
}

Ptr Vectors::in(Value buffer, Expr vector) {
  return code.rowOf(buffer, rowOf(vector)) +
         remainder(vector, perRow) * batch::widthOf(buffer);
}

Expr Vectors::choiceOf(Expr vector) {
  return code.rowOf(choice, rowOf(vector)).load();
}

Vectors::Selection Vectors::select(Expr first,
                                   function_ref<Expr(Expr)> isWanted) {
  Type i32 = code.getI32Type();
  Ptr flags = code.shared(i32, chunk), offsets = code.shared(i32, chunk);
  Expr self = code.thread(), vector = first + code.widen(self);
  Expr wanted =
      (vector < count()) & isWanted(choiceOf(min(vector, count() - 1)));
  (flags + self).store(wanted.convert<arith::ExtUIOp>(i32));
  code.barrier();
  Exprs counts = code.fold(
      code.small(0), code.small(chunk), code.small(1),
      {code.small(0), code.small(0)}, [&](Expr i, const Exprs &soFar) {
        Expr flag = (flags + i).load();
        return Exprs{soFar[0] + zeroUnless(i < self, flag), soFar[1] + flag};
      });
  code.when(wanted, [&] { (offsets + counts[0]).store(self); });
  code.barrier();
  return {first, offsets, counts[1]};
}

Expr Vectors::at(const Selection &selection, Expr place) {
  return selection.first + selection.offsets.row(place);
}

} // namespace espalier::gpu
