// The sizes at which the compiler chooses one way over another. They change how
// fast a model runs, and at most how it rounds.

#ifndef ESPALIER_DIALECT_COSTS_H
#define ESPALIER_DIALECT_COSTS_H

#include <cstdint>

namespace espalier::costs {

//===----------------------------------------------------------------------===//
// Sweeps and their adjoints
//===----------------------------------------------------------------------===//

/// Each copy of a function's code is compiled separately, so a map that is read
/// at more nodes than this stays a map.
inline constexpr int64_t mostInlinedCopies = 4;
/// A matrix of fewer elements is not worth rewriting to batch its products.
inline constexpr int64_t leastBatchedElements = 256;
/// Less arithmetic on the weights is as quick to repeat as to derive once.
inline constexpr int64_t leastDerivedWork = 1024;
/// A class or a vocabulary with no more values than this repeats them so often
/// that even this little work is worth doing once for each.
inline constexpr int64_t fewKeys = 1024, leastSharedWork = 64;
/// A product is split up for the leaves that repeat if a child's part of the
/// matrix has this many elements, and the second on each side. Smaller ones
/// lose more to the extra steps than repeats in natural text save.
inline constexpr int64_t leastRepeatedElements = 1 << 16,
                         leastRepeatedWidth = 64;
/// A larger part waits for memory, so one more pass over it costs more than
/// fewer rows save.
inline constexpr int64_t mostRepeatedElements = 1 << 20;
/// A logsumexp becomes a product if it then takes this many times fewer
/// exponentials and logarithms, or the second if all positions of an axis have
/// one matrix.
inline constexpr int64_t leastLogSpaceGain = 4, leastLogSpaceGainOnAxis = 2;
/// Fewer cases that are alike stay apart, so each can share its own products
/// between equal words. More cases than `manyCases` in a sweep get a remark.
inline constexpr int64_t leastMergedCases = 3, manyCases = 24;
/// A loop over two children is written out if its total has this many elements,
/// whose passes over memory cost more than a test; but not in a case of more
/// ops than this, which would take long to compile three times.
inline constexpr int64_t leastUnrolledElements = 256, mostUnrolledOps = 150;
/// An adjoint of this many elements is worth a test that skips it at the nodes
/// that do not need it.
inline constexpr int64_t leastSkippedElements = 512;
/// Attention over fewer members than this is quicker as loops than as products.
inline constexpr int64_t leastAttendedMembers = 12;
/// A product of so few terms is computed again sooner than it is read.
inline constexpr int64_t mostRecomputedTerms = 4;

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

/// Stacks of narrower vectors are multiplied faster by row-wise code.
inline constexpr int64_t leastStackedWidth = 8;
/// A later stage of a step computes a value again if that takes no more ops and
/// reads than this; or than the second, if a buffer holds the value anyway.
inline constexpr int64_t mostRepeatedOps = 8, mostRepeatedIfHeld = 2;
/// The most elements that a row keeps for one gradient, on a device.
inline constexpr int64_t largestKeptTerm = 1 << 14;

//===----------------------------------------------------------------------===//
// The axis of observations
//===----------------------------------------------------------------------===//

/// An axis of the tensors runs in tiles if it is this long, and a node's
/// columns hold this many bytes along it.
inline constexpr int64_t leastTiledAxis = 512, leastTiledBytes = 16 << 10;
/// The most elements that a value may have at one position, since it takes room
/// for a whole tile.
inline constexpr int64_t widestAtPosition = 1 << 16;
/// Less arithmetic that lacks the axis is as quick to repeat in each tile as to
/// read from a column.
inline constexpr int64_t leastHoistedWork = 16;
/// A field with up to this many elements at a position is read in whole
/// vectors.
inline constexpr int64_t mostShuffledElements = 3;
/// A product with letters is looked up if it has at least this many terms.
inline constexpr int64_t leastLookedUpTerms = 4;
/// A tile's widest value should take about this much of the first-level cache,
/// but a tile has at least and at most so many blocks of positions.
inline constexpr int64_t tileValueBytes = 8 << 10, fewestTileBlocks = 4,
                         mostTileBlocks = 32;
/// Loops over a position's elements are written out up to this many, and those
/// of a reduction up to this many terms in all.
inline constexpr int64_t mostUnrolledElements = 16, mostUnrolledTerms = 96;
/// A value that several ops use is computed again for each, if that takes no
/// more reads and ops than this.
inline constexpr int64_t mostRepeatedInTile = 3;

//===----------------------------------------------------------------------===//
// Lanes across rows
//===----------------------------------------------------------------------===//

/// A row's wider tensors fill vectors well enough by themselves.
inline constexpr int64_t widestInLanes = 16;
/// The most elements of a weight, or of any other value, and the most
/// instructions in a step, since all is written out element by element.
inline constexpr int64_t largestInLanes = 256, mostLaneInstructions = 2000;
/// About what `exp` and its like take.
inline constexpr int64_t functionInstructions = 20;
/// Each lane has its own code to find its row, and levels are often short.
inline constexpr int64_t mostRowLanes = 8;
/// A step that has both forms takes fewer rows than this one at a time.
inline constexpr int64_t leastRowsInLanes = 3;
/// Lanes hand in their sums at each level, which for a weight of this many
/// elements costs more than saving the factors for after the sweep.
inline constexpr int64_t leastDeferredInLanes = 64;
/// A costly function takes this many registers of elements at a time.
inline constexpr int64_t functionRegisters = 4;

//===----------------------------------------------------------------------===//
// Processors
//===----------------------------------------------------------------------===//

/// A shape is narrow if it has a long axis and at most `narrow` elements beside
/// it. Beside a very long one, such as four rates by four states for each site,
/// it may have twice that.
inline constexpr int64_t longAxis = 64, veryLongAxis = 256, narrow = 8;
/// A last axis that is longer than this fills vectors well enough as it lies.
inline constexpr int64_t shortLastAxis = 4;
/// A few narrow tensors of this many elements would not stay in the first-level
/// cache from one loop to the next.
inline constexpr int64_t longTensor = 1024;
/// Each piece of a concatenation gets its own copy of the code that follows.
inline constexpr int64_t mostPieces = 8;
/// A loop, and a sum, that are this long are worth two vectors at a time.
inline constexpr int64_t pairedLoop = 1024, pairedSum = 512;
/// A loop that waits on `exp` or its like is worth that from this length.
inline constexpr int64_t pairedFunctionLoop = 128;
/// Sums side by side hide each other's latency. This many are enough, where
/// they share nothing.
inline constexpr int64_t sumsSideBySide = 4;
/// A pass over a smaller row costs less than finding out where the row is.
inline constexpr int64_t largeRowBytes = 2048;
/// What a piece of a range may hold in its products' inputs and outputs, so
/// that they pass from step to step in the second-level cache.
inline constexpr int64_t pieceBytes = int64_t{384} * 1024;
/// About how many of a table's matrices a long range uses.
inline constexpr int64_t usualMatrices = 128;
/// Larger weights come from far, so a piece has a row for each of these parts
/// of them, up to `mostRowsForWeights`.
inline constexpr int64_t weightBytesPerRow = 128 << 10,
                         mostRowsForWeights = 192;
/// A product takes up to this many outputs as dot products, if it has this many
/// inputs for each.
inline constexpr int64_t mostDots = 10, leastInputsPerDot = 10;
/// A product with a larger weight fetches each panel ahead of its use.
inline constexpr int64_t prefetchedWeightBytes = 512 << 10;
/// The packed rows of a weight gradient's right factor should leave most of the
/// second-level cache free.
inline constexpr int64_t packedFactorBytes = int64_t{192} * 1024;
/// If fewer of its rows than the first would fit, it goes a block of columns at
/// a time, while the second is how many tiles of the left factor stay packed.
inline constexpr int64_t leastFactorRows = 128, keptFactorTiles = 128;
/// Attention takes this many queries and members at a time, so that their
/// scores stay in the first-level cache.
inline constexpr int64_t attendedQueries = 64, attendedMembers = 48;
/// A row-wise op takes about as long as this many of a product's multiply-adds.
inline constexpr int64_t rowWiseCost = 4;

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

/// An element's cost is counted in simple operations. Above these it is kept,
/// if it is needed in a few places, or again and again.
inline constexpr double dearIfShared = 64, dearIfRepeated = 6;
inline constexpr double functionCost = 8, typicalMembers = 4;
/// One thread alone takes a row whose tensors are no larger.
inline constexpr int64_t tinyTensor = 16;
/// A workgroup shares each sum of more terms than this.
inline constexpr int64_t mostTermsOfThread = 32;
/// A product computes its input itself if that takes no more ops.
inline constexpr int64_t mostCheapOps = 24;
/// With up to this many parts of a gradient to choose from, each part scans all
/// the rows.
inline constexpr int64_t fewParts = 16;
/// A shallower product is over too soon to gain from a second shape of tile.
inline constexpr int64_t leastDepthForTwoTiles = 64;
/// A large GPU has about this many workgroups of a persistent kernel running.
inline constexpr int64_t mostResidentPieces = 256;

} // namespace espalier::costs

#endif
