// The parameters, and their gradients, in a device's memory.

#ifndef ESPALIER_RUNTIME_OFFLOAD_DEVICEPARAMETERS_H
#define ESPALIER_RUNTIME_OFFLOAD_DEVICEPARAMETERS_H

#include "espalier/Runtime/Offload/Blocks.h"
#include "espalier/Runtime/Parameters.h"

namespace espalier::offload {

class DeviceParameters {
public:
  DeviceParameters(Device &device, const Parameters &source);

  bool isFresh() const { return version == source.version(); }
  /// Uploads them all, and waits, unless they are fresh.
  void refresh();
  /// Downloads those that kernels have changed, and waits. `target` is the
  /// source, and they stay fresh.
  void fetch(Parameters &target, std::span<const int> changed);

  DeviceAddress addressOf(int p) const { return blocks[p].address(); }
  const std::vector<abi::Parameter> &abi() const { return views; }

  const Parameters &source;

private:
  Device &device;
  std::vector<DeviceBlock> blocks;
  std::vector<abi::Parameter> views;
  std::optional<uint64_t> version;
};

/// Each has its parameter's whole shape. The rows of a table that kernels have
/// added to are those with the present stamp.
class DeviceGradients {
public:
  /// Zero, with room only for the parameters in `written`.
  DeviceGradients(Device &device, const Parameters &parameters,
                  std::span<const int> written);

  int32_t stamp() const { return present; }
  /// Whether the sums will be long with so many more terms. It then makes room
  /// for their residues.
  bool prepareFor(int64_t terms);
  /// The same, and it counts the terms, which are about to be added.
  bool expect(int64_t terms);
  /// Ends the sums. It is for when the stamped rows are zero again.
  void nextStamp();
  void clear();
  /// Adds those of the `wanted` parameters to `total`, and clears all.
  void moveInto(Gradients &total, std::span<const int> wanted);

  // By parameter.
  const std::vector<abi::Gradient> &abi() const { return views; }
  const std::vector<int32_t *> &stamps() const { return stampViews; }

private:
  struct Storage {
    // The host's copies stand first, so that they outlive any download.
    Reals hostValues;
    std::vector<int32_t> hostStamps;
    DeviceBlock values, stamps, residues;
  };

  void fetchStampedRows(int p);
  void addStampedRows(int p, abi::Gradient &total) const;

  Device &device;
  const Parameters &parameters;
  std::vector<Storage> storage;
  std::vector<abi::Gradient> views;
  std::vector<int32_t *> stampViews;
  int32_t present = 1;
  int64_t termsSoFar = 0;
};

} // namespace espalier::offload

#endif
