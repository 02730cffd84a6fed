// Takes a device through the steps on the command line, and prints what comes
// of each. It goes on after an error, and then exits with status 1.
//
//   exercise-device cuda|opencl NUMBER STEP...

#include "espalier/Runtime/Device.h"
#include "espalier/Support/Error.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <numeric>
#include <sstream>

using namespace espalier;

namespace {

using Numbers = std::vector<float>;
constexpr int workgroupSize = 128, count = 3 * workgroupSize;
constexpr int64_t bytes = count * sizeof(float);

void expect(bool condition, const std::string &what) {
  if (!condition)
    throw Error("wrong: " + what);
}

Numbers countFrom(float first) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

class Exercise {
public:
  Exercise(Device &device, std::deque<std::string> words)
      : device(device), words(std::move(words)) {}

  bool done() const { return words.empty(); }

  void step() {
    const std::map<std::string, std::function<void()>> steps = {
        {"allocate", [&] { allocate(); }},
        {"release", [&] { device.release(last); }},
        {"upload", [&] { upload(); }},
        {"wait", [&] { device.wait(); }},
        {"copies", [&] { copies(); }},
        {"nothing", [&] { nothing(); }},
        {"load", [&] { load(); }},
        {"launch", [&] { launch(); }},
        {"reverse", [&] { reverse(0); }},
        {"divide", [&] { divide(); }},
        {"threads", [&] { threads(); }}};
    std::string name = word();
    steps.at(name)();
    std::cout << name << ": ok\n";
  }

private:
  std::string word() {
    std::string first = words.at(0);
    words.pop_front();
    return first;
  }
  int64_t number() { return std::stoll(word()); }

  Kernels &loaded() const {
    if (!kernels)
      throw Error("no kernels are loaded");
    return *kernels;
  }

  DeviceAddress send(const void *from, int64_t size) {
    DeviceAddress address = device.allocate(size, "an input");
    device.upload(address, from, size);
    return address;
  }

  Numbers fetch(DeviceAddress address) {
    Numbers numbers(count);
    device.download(numbers.data(), address, bytes);
    device.wait();
    return numbers;
  }

  /// allocate BYTES
  void allocate() {
    last = device.allocate(number(), "the test");
    expect(last && last % 128 == 0, "the alignment");
  }

  /// upload BYTES, to the last allocation
  void upload() {
    source.resize(number());
    device.upload(last, source.data(), source.size());
  }

  /// There and back through staging memory, with odd bytes cleared on the way.
  void copies() {
    constexpr int size = 1000;
    DeviceAddress block = device.allocate(size, "the copies");
    std::byte *up = device.allocateStaging(size);
    std::byte *down = device.allocateStaging(size);
    for (int i = 0; i < size; ++i)
      up[i] = std::byte(1 + i % 251);
    device.upload(block, up, size);
    device.zero(block + 3, 7);
    device.zero(block + 256, 64);
    device.download(down, block + 1, size - 1);
    device.flush();
    device.wait();
    std::fill_n(up + 3, 7, std::byte(0));
    std::fill_n(up + 256, 64, std::byte(0));
    expect(std::equal(up + 1, up + size, down), "what came back");
    device.releaseStaging(up);
    device.releaseStaging(down);
    device.release(block);
  }

  /// Sizes of 0, and null addresses.
  void nothing() {
    device.upload(0, nullptr, 0);
    device.download(nullptr, 0, 0);
    device.zero(0, 0);
    device.release(0);
    device.releaseStaging(nullptr);
    device.release(device.allocate(0, "nothing"));
    device.releaseStaging(device.allocateStaging(0));
  }

  /// load FILE NAME, which loads `reverse` and NAME
  void load() {
    std::ostringstream code;
    code << std::ifstream(word(), std::ios::binary).rdbuf();
    std::string names[] = {"reverse", word()};
    kernels = device.load(code.str(), names);
  }

  /// launch WORKGROUPS SIZE, of `reverse` on the last allocation
  void launch() {
    int64_t workgroups = number(), size = number();
    loaded().launch(0, workgroups, int(size), last, last);
  }

  /// The mock runs no kernel, so there the output keeps what was uploaded.
  void reverse(float first) {
    Numbers input = countFrom(first), wanted = input;
    DeviceAddress in = send(input.data(), bytes),
                  out = send(input.data(), bytes);
    loaded().launch(0, count / workgroupSize, workgroupSize, in, out);
    if (device.info().target != Target::CUDA)
      for (auto at = wanted.begin(); at != wanted.end(); at += workgroupSize)
        std::reverse(at, at + workgroupSize);
    expect(fetch(out) == wanted, "the reversed numbers");
    device.release(in);
    device.release(out);
  }

  /// The kernel reaches its inputs through addresses that it reads, and must
  /// round as the host does.
  void divide() {
    Numbers above = countFrom(2), below = countFrom(7);
    DeviceAddress inputs[] = {send(above.data(), bytes),
                              send(below.data(), bytes)};
    DeviceAddress in = send(inputs, sizeof inputs);
    DeviceAddress out = device.allocate(bytes, "the quotients");
    loaded().launch(1, count / workgroupSize, workgroupSize, in, out);
    Numbers quotients = fetch(out);
    for (int i = 0; i < count; ++i)
      expect(quotients[i] == std::sqrt(above[i]) / below[i], "a quotient");
    for (DeviceAddress address : {inputs[0], inputs[1], in, out})
      device.release(address);
  }

  void threads() {
    auto work = [&](float first) {
      for (int turn = 0; turn < 25; ++turn)
        reverse(first + float(turn));
    };
    std::vector<std::future<void>> workers(4);
    for (size_t i = 0; i < workers.size(); ++i)
      workers[i] = std::async(std::launch::async, work, float(1000 * i));
    for (std::future<void> &worker : workers)
      worker.get();
  }

  Device &device;
  std::deque<std::string> words;
  DeviceAddress last = 0;
  std::vector<std::byte> source;
  std::unique_ptr<Kernels> kernels;
};

} // namespace

int main(int argc, char **argv) {
  int status = 0;
  auto attempt = [&](auto action) {
    try {
      action();
    } catch (const Error &error) {
      std::cout << error.what() << "\n";
      status = 1;
    }
  };
  attempt([&] {
    Target target =
        std::string(argv[1]) == "cuda" ? Target::CUDA : Target::OpenCL;
    Device &device = openDevice(target, std::stoi(argv[2]));
    expect(&openDevice(target, device.info().number) == &device,
           "the device, opened again");
    std::cout << "opened " << device.info().number << "\n";
    for (Exercise exercise(device, {argv + 3, argv + argc}); !exercise.done();)
      attempt([&] { exercise.step(); });
  });
  return status;
}
