// The launches that a batch takes, and their tables of tasks.

#ifndef ESPALIER_RUNTIME_OFFLOAD_LAUNCHES_H
#define ESPALIER_RUNTIME_OFFLOAD_LAUNCHES_H

#include "espalier/Model/DeviceABI.h"
#include "espalier/Runtime/Offload/DeviceProgram.h"
#include "espalier/Runtime/Offload/RowLists.h"
#include "espalier/Runtime/Offload/UploadBuffer.h"

namespace espalier::offload {

class Launches {
public:
  Launches(const Schema &schema, const DeviceProgram &program);

  /// Returns the bytes of scratch space that the launches need.
  int64_t plan(const abi::Frame &frame);
  /// Puts the plan's rows and tasks in the upload.
  void write(UploadBuffer &upload, DeviceAddress scratch);
  /// Queues those of one direction.
  void launch(bool backward, DeviceAddress frame) const;

private:
  struct Kernel {
    const KernelDecl *decl;
    std::vector<int> lists; ///< By task: its place in `rowLists`.
  };
  struct Task {
    int64_t endWorkgroup;
    int list;
    RowLists::Range range;
    int64_t scratchOffset;
  };
  struct Launch {
    int kernel;
    bool backward;
    int64_t workgroups, firstTask;
  };

  int listFor(const Schema &schema, RowSet set, bool byLevel);
  int64_t workgroupsFor(const TaskDecl &task, int64_t rows) const;
  void planKernel(int kernel, bool backward, int64_t level);

  const DeviceProgram &program;
  std::vector<Kernel> kernels;
  std::vector<RowLists> rowLists;

  std::vector<Task> tasks;
  std::vector<Launch> launches;
  int64_t scratchBytes = 0;

  /// By list: a task with only its `rows` and `exampleBegin`.
  std::vector<abi::Task> written;
  DeviceAddress table = 0;
};

} // namespace espalier::offload

#endif
