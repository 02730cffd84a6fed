// `devices`: what each GPU target could run on here, or why it has nothing.

#include "Job.h"

#include "espalier/Runtime/Device.h"
#include "espalier/Support/JsonWriter.h"
#include "espalier/Support/Text.h"

namespace espalier::commands {
namespace {

struct Listing {
  Target target;
  std::vector<DeviceInfo> devices;
  std::string problem; ///< With the driver.
};

Listing list(Target target) {
  try {
    return {target, listDevices(target)};
  } catch (const Error &error) {
    std::string_view message = error.what(), prefix = "error: ";
    if (message.starts_with(prefix))
      message.remove_prefix(prefix.size());
    return {target, {}, std::string(message)};
  }
}

std::string toText(std::span<const Listing> listings) {
  std::vector<std::vector<std::string>> rows = {
      {"target", "device", "name", "memory", "compute units", "precision"}};
  std::string notes;
  for (const auto &[target, devices, problem] : listings) {
    std::string name = nameOf(target);
    if (devices.empty())
      notes += name + ": " +
               (problem.empty() ? "there is no device" : problem) + "\n";
    for (const DeviceInfo &device : devices) {
      std::string number = std::to_string(device.number);
      rows.push_back({name, number, printable(device.name),
                      std::to_string(device.memoryBytes >> 20) + " MB",
                      std::to_string(device.computeUnits),
                      device.hasF64 ? "f32, f64" : "f32"});
      if (!device.obstacle.empty())
        notes += name + " " + number + ": cannot run models, as " +
                 device.obstacle + "\n";
    }
  }
  if (rows.size() == 1)
    return notes;
  return tabulate(rows) + (notes.empty() ? "" : "\n" + notes);
}

std::string toJson(std::span<const Listing> listings) {
  JsonWriter json;
  auto textOrNull = [&](const char *key, const std::string &text) {
    text.empty() ? json.key(key).null() : json.key(key).string(text);
  };
  json.beginObject();
  for (const auto &[target, devices, problem] : listings) {
    json.key(nameOf(target)).beginObject().key("devices").beginArray();
    for (const DeviceInfo &device : devices) {
      json.beginObject().key("device").integer(device.number);
      json.key("name").string(device.name);
      json.key("memory_bytes").integer(device.memoryBytes);
      json.key("compute_units").integer(device.computeUnits);
      json.key("f64").boolean(device.hasF64);
      textOrNull("obstacle", device.obstacle);
      json.endObject();
    }
    json.endArray();
    textOrNull("error", problem);
    json.endObject();
  }
  return json.endObject().takeLine();
}

} // namespace

int runDevices(const Invocation &invocation) {
  bool json = makeSettings(invocation.command, invocation.flags).json;
  Listing listings[] = {list(Target::CUDA), list(Target::OpenCL)};
  printResult(json ? toJson(listings) : toText(listings));
  return 0;
}

} // namespace espalier::commands
