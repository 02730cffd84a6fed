// A compiled model as the runtime sees it: a schema, and programs on request.

#ifndef ESPALIER_MODEL_MODULE_H
#define ESPALIER_MODEL_MODULE_H

#include "espalier/Model/ABI.h"
#include "espalier/Model/DeviceCode.h"
#include "espalier/Model/Itinerary.h"
#include "espalier/Model/Schema.h"

#include <compare>
#include <vector>

namespace espalier {

/// What a program computes. All numbers are indices into the schema.
struct ProgramRequest {
  std::vector<int> entries;
  /// The one of `entries` that `backward` differentiates, or -1.
  int differentiate = -1;
  std::vector<int> parameters; ///< Those that get a gradient.
  std::vector<int> inputs;     ///< Real columns that get a gradient.
  /// Credit the parameters' gradients to nodes, in `Program::contributions`,
  /// instead of adding them to `Frame::gradients`.
  bool byNode = false;
  /// Compute the arguments of `stop_gradient` from the frame's held values.
  bool holdStopped = false;
  /// Take the plain path, and report in `Program::probes` every node's values
  /// and adjoints, or where a number that is not finite came from. Only a
  /// module that has the compiler behind it can.
  enum class Probe : uint8_t { None, Values, Faults };
  Probe probe = Probe::None;
  /// If there are any of these parameters and real columns, each real value of
  /// the entries is its derivative along their twins: see `TangentModule`.
  std::vector<int> alongParameters, alongInputs;

  auto operator<=>(const ProgramRequest &) const = default;
};

/// Workspace with a row for each row of a domain. It need not be initialised.
struct BufferDecl {
  using Domain = espalier::Domain;
  Domain domain = Domain::Node;
  int keyColumn = -1; ///< Of Domain::Key: its place in `Frame::keys`.
  /// From one row to the next. A buffer that the runtime reads or writes holds
  /// row-major reals, an int64_t, a byte for a bool, or an int32_t node row.
  int64_t rowBytes = 0;
  /// If not -1, a row is `rowBytes` times the rows of this table parameter.
  int table = -1;
  /// It carries values within one range, so each thread has its own.
  bool local = false;
  /// What it holds in a program with `AxisDecl::lanes`.
  enum class Along : uint8_t {
    Outside,  ///< What no tile writes.
    Position, ///< A row for each position of a tile, in blocks of lanes.
    Passing,  ///< Likewise, but a node has its row only until its parents ran.
    Private,  ///< What each tile fills for itself, alike at all its positions.
    Sum,      ///< Reals that all tiles add to.
    Any,      ///< A bool that any tile may set.
  };
  Along along = Along::Outside;
};

/// How a program runs along its axis.
struct AxisDecl {
  /// The positions in a block, whose copies of an element lie side by side. A
  /// pass then runs by `abi::Stage`. With 0, the runtime makes each position an
  /// example of its own, and a `per` field's `entry` goes by row.
  int64_t lanes = 0;
  int64_t mostPositions = 0; ///< In a tile: a multiple of `lanes`.
  /// If not 0, the axis is not that of `per` fields but one of this length that
  /// tensors have. Callers see nothing of it.
  int64_t positions = 0;
  bool readsHeld = false;
  /// Whether dropout or noise tells equal positions apart in training.
  bool random = false;
};

/// A node field that is read in another layout than the dataset's. Its values
/// are `outer` by `length` by `inner`, and their copies `outer` by `inner` by
/// `pitch`.
struct FieldCopyDecl {
  int column = -1;
  int64_t outer = 1, length = 1, inner = 1, pitch = 1;

  int64_t slotElements() const { return outer * inner * pitch; }
};

/// Keys for only those values of a column that two or more children have.
struct RepeatsDecl {
  int column = -1;
  int leaf = -1; ///< The constructor of the children that count.
  struct Field {
    int constructor = -1, slot = 0;
  };
  std::vector<Field> below; ///< The child fields that they lie in.
};

/// A field that the runtime copies into buffers for examples that are alike,
/// so that lanes read it a vector at a time.
struct GatherDecl {
  int column = -1;
  int values = -1;  ///< The buffer of its reals or integers, if they are read.
  int present = -1; ///< That of bools which say where it has a value, likewise.
};

/// A step of generated code, for a profile.
struct StepDecl {
  std::string what;
  int64_t line = 0; ///< In the model's source; 0 if it has none.
  bool backward = false;
  std::string file; ///< Of the line, if that is an imported one.
};

/// The buffers of one entry point.
struct ResultDecl {
  int entry = -1;
  /// By the entry's types: example buffers or, with `over`, node buffers.
  std::vector<int> values;
  int anchor = -1;   ///< With `over`: by example, the node whose set it is.
  int selected = -1; ///< With `over ... if`: by node, a bool.
  /// For each of `values`, a bool with the same rows: whether a NaN decided the
  /// value, which then means nothing. -1 where that cannot happen.
  std::vector<int> undefined;
  int anchorUndefined = -1;    ///< Likewise, for `anchor`.
  int selectionUndefined = -1; ///< Likewise, for `selected`.
  /// With `AxisDecl::positions`: which of `values` are summed over them.
  std::vector<int> sums;
};

/// A buffer that a probing program shows to the runtime.
struct ProbeDecl {
  enum class Kind : uint8_t {
    Value,     ///< By node: a node function's.
    Recursive, ///< Likewise, of a function that recurses.
    LossTerm,  ///< By node: what the loss is a weighted sum of.
    Adjoint,   ///< That of the probe before it.
    // As Model/Fault.h describes:
    Place,         ///< By node.
    LossFault,     ///< By example.
    GradientFault, ///< By example.
  };
  Kind kind = Kind::Value;
  std::string name;
  int tree = -1; ///< The type of the nodes that have it.
  ValueType type;
  int buffer = -1;
};

struct Program {
  Needs needs;
  std::vector<int> keyColumns; ///< The columns whose `Frame::keys` it reads.
  std::vector<RepeatsDecl> repeats;
  Itinerary itinerary;
  std::vector<BufferDecl> buffers;
  std::vector<FieldCopyDecl> fieldCopies;
  int64_t scratchBytes = 0;
  int64_t zeroBytes = 0; ///< How many it reads of `Frame::zeros`.
  int64_t packedBytes = 0;
  /// How many examples that are alike it runs side by side; 0 if it cannot.
  int64_t alikeLanes = 0;
  std::vector<GatherDecl> gathers;
  std::vector<StepDecl> steps;

  std::vector<ResultDecl> results; ///< In the order requested.

  /// Filled by the runtime between `forward` and `backward`: the adjoint of
  /// each value of the differentiated entry, or -1 where it is not real.
  std::vector<int> seeds;
  /// Likewise, for an entry with `over`: by node, whether it has a seed.
  int seeded = -1;
  /// By the request's inputs and parameters; -1 where all of it is zero.
  std::vector<int> inputGradients;
  std::vector<int> contributions;
  /// The parameters that the gradient can reach, as indices into the schema.
  std::vector<int> reached;

  std::vector<ProbeDecl> probes;
  /// By a fault's site: a finished note that points at the model's source.
  std::vector<std::string> sites;

  /// Must run whenever the parameters have changed.
  abi::PackFunction pack = nullptr;
  abi::SweepFunction forward = nullptr;
  abi::SweepFunction backward = nullptr;
  /// For a GPU, this stands in place of those three.
  std::optional<DeviceCode> device;
  /// Set if some entry point is computed at each position.
  std::optional<AxisDecl> axis;
};

class Module {
public:
  virtual ~Module() = default;
  virtual const Schema &schema() const = 0;
  /// The result lives as long as the module. Throws `Error`.
  virtual const Program &program(const ProgramRequest &request) = 0;

  /// Of a GPU target's devices, the one that runs its programs; -1 is the first
  /// that can.
  int deviceNumber = -1;
};

} // namespace espalier

#endif
