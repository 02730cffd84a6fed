// Looks inside one example's forward and backward pass, with the compiler's
// probing programs.

#ifndef ESPALIER_TRAINING_INSPECTION_H
#define ESPALIER_TRAINING_INSPECTION_H

#include "espalier/Runtime/Context.h"
#include "espalier/Training/Model.h"

namespace espalier {

/// All arrays are by the example's nodes. The size of a scalar is itself, with
/// its sign, and that of a tensor is its norm.
struct Inspection {
  /// What one node function gives.
  struct Function {
    ProbeDecl probe;
    std::vector<double> sizes;
    /// `realsDescribed` for each node.
    std::vector<double> firstElements;
    /// The adjoints' sizes; empty if it depends on no trained parameter.
    std::vector<double> adjoints;
  };
  /// How one parameter's gradient divides among the nodes.
  struct Credit {
    int parameter = -1;
    double total = 0; ///< The gradient's size.
    /// They add up to `total`: of a tensor, each is the contribution's length
    /// along the whole gradient.
    std::vector<double> shares;
    std::vector<double> sizes; ///< Of the contributions.
  };

  double loss = 0;
  /// They add up to `loss`. What belongs to no node is the first root's.
  std::vector<double> losses;
  /// The norm of the adjoints of the recursive functions or, with none, of all.
  std::vector<double> adjoints;
  std::vector<Function> functions;
  std::vector<Credit> credits;
  /// Parameters whose contributions would take too much memory.
  std::vector<int> leftOut;
};

/// What `inspectExample` reads of the data. It compiles the program.
Needs needsOfInspection(Module &module);

/// Credits the gradient of each of `parameters` to the nodes.
Inspection inspectExample(const Model &model, const Dataset &data,
                          int32_t example, const std::vector<int> &parameters);

/// Notes that name the node and the operation at which an example's loss, or
/// else its gradient, stopped being finite; each begins with a newline. Empty
/// if the plain path finds no fault, or the module cannot compile it.
std::string explainFault(const Model &model, ProgramRequest request,
                         const Dataset &data, int32_t example,
                         const RunMode &mode);

} // namespace espalier

#endif
