// A program on its device: the kernels, their constants and the parameters.

#ifndef ESPALIER_RUNTIME_OFFLOAD_DEVICEPROGRAM_H
#define ESPALIER_RUNTIME_OFFLOAD_DEVICEPROGRAM_H

#include "espalier/Model/Module.h"
#include "espalier/Runtime/Offload/DeviceParameters.h"

namespace espalier::offload {

class DeviceProgram {
public:
  /// Opens the device, and loads the kernels unless it has them already.
  DeviceProgram(const Program &program, const Parameters &parameters,
                int deviceNumber);

  /// About how much memory so many rows take, where 1 is as much as should run
  /// at once.
  double loadOf(int64_t examples, int64_t nodes) const {
    return double(examples) * exampleLoad + double(nodes) * nodeLoad;
  }

  /// Kernels are numbered sequence after sequence. The optimiser's two follow.
  void launch(int kernel, int64_t workgroups, DeviceAddress first,
              DeviceAddress second) const;
  int measureKernel() const { return numKernels; }
  int updateKernel() const { return numKernels + 1; }

  Device &device;
  const DeviceCode &code;
  DeviceParameters weights;
  DeviceBlock constants;

private:
  void estimateLoads(const Program &program, const Parameters &parameters);

  Kernels *kernels = nullptr;
  int numKernels = 0;
  double exampleLoad = 0, nodeLoad = 0;
};

} // namespace espalier::offload

#endif
