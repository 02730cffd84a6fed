// The memory that the runtime and generated code share. The compiler takes its
// offsets from these very structs; every member is 8 bytes on every target.

#ifndef ESPALIER_MODEL_ABI_H
#define ESPALIER_MODEL_ABI_H

#include <cstdint>

namespace espalier::abi {

/// Buffers, scratch space and packed weights begin on a multiple of this.
inline constexpr int64_t alignment = 64;

/// A processor's outer sum adds the terms of between this many rows to the
/// gradient as one, unless its range has fewer.
inline constexpr int64_t fewestTermsOfTile = 16, mostTermsOfTile = 256;

/// A data field, straight from the dataset: see `Column`.
struct Field {
  const int32_t *entry;
  const void *pool;
};

/// The distinct values that a discrete node field takes in the batch. Of
/// repeats, a key's `value` is the row of a node that has it, and `ofNode` is
/// -1 where a node has none.
struct Keys {
  int64_t count;
  const int32_t *ofNode; ///< By node row; 0 where the node lacks the field.
  const int64_t *value;  ///< By key row.
};

/// A `per` field at the positions of a tile. Rows with the same data share a
/// slot, and each slot has `Frame::numCopies` positions.
struct Tile {
  const int32_t *slot;    ///< By node row or example row.
  const uint8_t *spelled; ///< By slot: whether it holds only letters.
  /// By slot, then position: 0 where it is absent, and one more than a letter's
  /// number.
  const int32_t *entry;
  /// Of a scalar, by slot and then position. Of a tensor, by `entry`.
  const void *values;
};

/// The part of a pass that a program with `AxisDecl::lanes` is to run.
enum class Stage : int64_t { BeforeTiles, Tile, AfterTiles };

/// The items of a list field in the batch. Their rows follow their owners', and
/// row 0 stands for no item.
struct Items {
  int64_t count;
  const int32_t *begin;  ///< By node or example row, with a final element.
  const int32_t *source; ///< By item row: its number in the dataset.
};

/// A declared order of the batch's nodes.
struct Order {
  /// By node row; that row itself where it has no such neighbour.
  const int32_t *previous, *next;
  const int32_t *first, *last; ///< By tree; -1 where it has no node.
};

/// The nodes at which a case runs: see Model/Itinerary.h. Those of level l are
/// the range of `rows` that begins at levelBegin[l] and ends where the next
/// begins. A step of such a case takes a range of places in `rows`.
struct Roster {
  int64_t numLevels;
  const int32_t *levelBegin;
  const int32_t *rows;
};

struct Parameter {
  const void *values; ///< Row-major, in the declared shape.
  int64_t rows;       ///< Of a table.
};

/// One thread's share of a parameter's gradient. Generated code only adds.
struct Gradient {
  /// Dense: as the parameter. Of a table: a row for each slot, with room for
  /// all of the table's rows; generated code zeroes a slot when it claims it.
  void *values;
  int32_t *slotOfRow; ///< By table row, or -1.
  int32_t *rowOfSlot;
  int64_t numSlots;
  /// From a value to its residue, in reals: see `Frame::longGradients`.
  int64_t toResidues;
};

struct Frame;

/// Runs some steps over a range of rows.
using RangeFunction = void (*)(Frame *frame, int64_t begin, int64_t end);

/// One thread's part of a batch, in rows.
///
/// Node rows are sorted by constructor, then height. Edge rows follow their
/// parents' order, then field order. An example's row is its place in the part.
struct Frame {
  int64_t numExamples, numNodes, numEdges;
  /// One more than the greatest height, or 0 with no nodes.
  int64_t numLevels;

  /// Constructor c's nodes of height h begin at levelBegin[c * numLevels + h]
  /// and end where the next range begins. It has a final element even when
  /// there are no nodes.
  const int32_t *levelBegin;
  /// Child field `slot` of row n is the range of edges that begins at
  /// edgeBegin[n * numChildSlots + slot] and ends where the next begins.
  const int32_t *edgeBegin;
  const int32_t *edgeChild; ///< By edge: the child's row.

  // By node row.
  const int32_t *constructor;
  const int32_t *height;
  const int32_t *tree;   ///< example row * numTreeSlots + slot.
  const int32_t *source; ///< The node's number in the dataset.
  // By node row, only for a program that needs unique parents.
  const int32_t *parent; ///< -1 at a root.
  const int32_t *index;
  const int32_t *depth;

  /// Tree t's rows, in pre-order, are the range of `preorder` that begins at
  /// treeBegin[t] and ends where the next begins.
  const int32_t *treeBegin;
  const int32_t *preorder;
  const int32_t *exampleSource; ///< By example row: its number in the dataset.

  /// If not 0, the examples are alike: see `Dataset::shapes`. The rows above
  /// are then those of one such, and each stands for this many in a buffer:
  /// `numExamples`, rounded up to `Program::alikeLanes` by repeating the last.
  int64_t numCopies;
  const int32_t *nodeShift; ///< By copy: its nodes' numbers less that one's.

  /// By the schema's columns, and then by the program's repeats.
  const Keys *keys;
  const Items *items;          ///< By the schema's columns.
  const Field *fields;         ///< By the schema's columns.
  const Parameter *parameters; ///< By the schema's parameters.
  Gradient *gradients;         ///< By the schema's parameters.
  /// What `stop_gradient` sees, in a program that holds it fixed.
  const Field *heldFields;
  const Parameter *heldParameters;
  /// By the program's field copies. Here `entry` goes by node row.
  const Field *fieldCopies;

  void *packed;         ///< Shared by all threads; `pack` fills it.
  void *const *buffers; ///< By the program's buffers.
  void *scratch;
  const void *zeros;

  /// A long sum in f32 would drift. So each place that is added to then has a
  /// residue, zero at first, which keeps the error of the last addition for the
  /// next to correct. This says whether the gradients have them.
  int64_t longGradients;
  /// Whether a processor's outer sums must use them. They add many terms at a
  /// time, so their sums take longer to grow long.
  int64_t longOuterSums;
  /// From a buffer's element to its residue, in reals, or 0 if it has none. The
  /// second is for additions to a row's own children, which meet only where
  /// subtrees are shared. The third is for those to its parent, which are many
  /// only in a large family.
  int64_t toResidues, toChildResidues, toParentResidues;

  int64_t training;    ///< Whether dropout acts.
  uint64_t dropoutKey; ///< A hash of the seed and the epoch.

  /// If set, it runs each range whose rows several threads may share, each with
  /// its own scratch, gradients and local buffers. `rowCost` is about a row's
  /// number of operations. With `needsTrees`, rows may add to their children,
  /// so they are independent only if no subtree is shared. While it is set, a
  /// program with a backward pass has no repeats, since any rows may add to
  /// one.
  void (*spread)(Frame *frame, RangeFunction range, int64_t begin, int64_t end,
                 int64_t rowCost, int64_t needsTrees);
  /// If set, it is called as each of the program's steps ends, with the number
  /// of multiply-adds in its matrix products.
  void (*mark)(Frame *frame, int64_t step, int64_t multiplyAdds);
  void *owner; ///< For those two.

  // Only for a program with an axis: see `AxisDecl`.
  /// By example row, then copy: its place along the axis.
  const int32_t *position;
  int64_t firstPosition;         ///< Of the tile, with `AxisDecl::positions`.
  const Tile *tiles, *heldTiles; ///< By the schema's columns.
  Stage stage;

  const Order *orders; ///< By the schema's orders, if the program follows any.
  const Roster *rosters; ///< By the stops of the program's itinerary.
  /// A tile visits node rows in this order, children first, or in its reverse.
  const int32_t *postorder;
  /// By node row: its row in a buffer that is `BufferDecl::Along::Passing`.
  const int32_t *berth;
};

/// Runs one direction of a program over a frame.
using SweepFunction = void (*)(Frame *frame);

/// Refreshes share `part` of `numParts` of the packed weights. It reads only
/// the frame's `parameters` and `packed`.
using PackFunction = void (*)(Frame *frame, int64_t part, int64_t numParts);

} // namespace espalier::abi

#endif
