// Places a batch's buffers on the device, and completes and sends its frame.

#include "espalier/Runtime/Offload/DeviceRun.h"

#include "espalier/Runtime/LongSums.h"

#include <cassert>
#include <new>

namespace espalier::offload {

DeviceRun::DeviceRun(const BoundProgram &bound, int64_t headBytes,
                     int64_t spareBytes)
    : gradients(*bound.onDevice(), bound.writtenGradients()), bound(bound),
      program(*bound.onDevice()), headBytes(headBytes), spareBytes(spareBytes),
      writer(bound.schema, bound.program), launches(bound.schema, program),
      workspace(program.device), scratch(program.device),
      cleared(bound.program.buffers.size()), sizes(cleared.size()),
      places(cleared.size()), pointers(cleared.size()),
      uploads{UploadBuffer(program.device), UploadBuffer(program.device)} {
  assert(headBytes == aligned(headBytes));
  std::vector<bool> placed(cleared.size());
  auto place = [&](std::vector<int> &list, int buffer) {
    if (buffer < 0 || placed[buffer])
      return;
    placed[buffer] = true;
    list.push_back(buffer);
  };
  for (int buffer : bound.program.seeds)
    place(seeds, buffer);
  place(seeds, bound.program.seeded);
  if (const auto &results = bound.program.results;
      !results.empty() && !results[0].values.empty())
    place(order, results[0].values[0]);
  for (int buffer : program.code.cleared) {
    cleared[buffer] = true;
    place(order, buffer);
  }
  for (int buffer = 0; buffer < std::ssize(placed); ++buffer)
    place(order, buffer);
}

void DeviceRun::placeBuffers(const abi::Frame &host) {
  for (size_t b = 0; b < sizes.size(); ++b) {
    const BufferDecl &decl = bound.program.buffers[b];
    int64_t rows = countRows(host, decl.domain, decl.keyColumn);
    sizes[b] = aligned(saturatingProduct(
        std::max<int64_t>(rows, 1),
        std::max(strideOf(decl, bound.parameters), decl.rowBytes)));
  }
  int64_t total = headBytes;
  clearedBegin = clearedEnd = 0;
  for (int b : order) {
    if (cleared[b]) {
      clearedBegin = clearedEnd ? clearedBegin : total;
      clearedEnd = total + sizes[b];
    }
    total += sizes[b];
  }
  residuesBegin =
      clearedEnd && isLongSum(bound.schema.precision, terms) ? total : 0;
  workspace.reserve(total + (residuesBegin ? clearedEnd - clearedBegin : 0),
                    "the values of a batch's nodes");

  DeviceAddress next = workspace.address() + headBytes;
  for (int b : order) {
    places[b].address = next;
    next += sizes[b];
  }
}

const DeviceParameters &DeviceRun::heldParameters(const RunMode &mode) {
  if (!program.code.readsHeld || !mode.heldParameters)
    return program.weights;
  if (!held || &held->source != mode.heldParameters)
    held.emplace(program.device, *mode.heldParameters);
  held->refresh();
  return *held;
}

void DeviceRun::writeSeeds() {
  for (int b : seeds)
    places[b] = upload->take(sizes[b]);
  seedBytes = upload->size();
}

void DeviceRun::writeFrame(abi::DeviceFrame whole,
                           const DeviceParameters &heldWeights) {
  for (size_t b = 0; b < places.size(); ++b)
    pointers[b] = onDevice(places[b].address);
  abi::Frame &frame = whole.frame;
  frame.buffers = upload->put(pointers);
  frame.parameters = upload->put(program.weights.abi());
  frame.heldParameters = upload->put(heldWeights.abi());
  frame.gradients = upload->put(gradients.abi());
  frame.packed = onDevice(program.constants.address());
  frame.toResidues = frame.toChildResidues = frame.toParentResidues =
      residuesBegin ? distanceInFloats(clearedBegin, residuesBegin) : 0;
  whole.stamps = upload->put(gradients.stamps());
  frameRoom = upload->take(sizeof whole);
  if (frameRoom.host)
    new (frameRoom.host) abi::DeviceFrame(whole);
}

void DeviceRun::stage(const abi::Frame &host, const Dataset &data,
                      const RunMode &mode) {
  if (upload->inFlight)
    upload = &uploads[upload == uploads.data() ? 1 : 0];
  // Only after an error are both under way.
  if (upload->inFlight)
    wait();
  const DeviceParameters &heldWeights = heldParameters(mode);
  terms = termsOfRows(bound.schema, host) +
          pairsInLargeFamilies(bound.schema, host);
  gradients.prepareFor(terms);
  placeBuffers(host);
  scratch.reserve(launches.plan(host), "the kernels' scratch space");
  upload->fill([&] {
    writeSeeds();
    launches.write(*upload, scratch.address());
    writeFrame(writer.write(*upload, host, data, mode), heldWeights);
    spareRoom = upload->take(spareBytes);
  });
}

void DeviceRun::forward(const RunMode &mode, bool withSeeds) {
  assert(program.weights.isFresh() &&
         "the parameters have changed since the last refresh");
  auto *whole =
      std::launder(reinterpret_cast<abi::DeviceFrame *>(frameRoom.host));
  whole->frame.training = mode.training;
  whole->frame.dropoutKey = mode.dropoutKey;
  whole->frame.longGradients = gradients.prepareFor(terms);
  whole->stamp = gradients.stamp();
  upload->send(withSeeds ? 0 : seedBytes, upload->size());
  seedsSent = withSeeds;
  if (clearedBegin < clearedEnd)
    program.device.zero(workspace.address() + clearedBegin,
                        clearedEnd - clearedBegin);
  if (residuesBegin)
    program.device.zero(workspace.address() + residuesBegin,
                        clearedEnd - clearedBegin);
  launches.launch(/*backward=*/false, frameRoom.address);
}

void DeviceRun::startSeeds() {
  for (int b : seeds)
    if (b == bound.program.seeded)
      program.device.upload(addressOf(b), seedOf(b), sizes[b]);
    else
      program.device.zero(addressOf(b), sizes[b]);
  seedsSent = true;
}

void DeviceRun::backward() {
  auto *whole =
      std::launder(reinterpret_cast<abi::DeviceFrame *>(frameRoom.host));
  if (!seedsSent)
    upload->send(0, seedBytes);
  // The gradients may have been moved out since the forward pass.
  bool isLong = gradients.expect(terms);
  if (whole->stamp != gradients.stamp()) {
    whole->frame.longGradients = isLong;
    whole->stamp = gradients.stamp();
    program.device.upload(frameRoom.address, whole, sizeof *whole);
  }
  launches.launch(/*backward=*/true, frameRoom.address);
}

void DeviceRun::wait() {
  program.device.wait();
  for (UploadBuffer &each : uploads)
    each.inFlight = false;
}

} // namespace espalier::offload
