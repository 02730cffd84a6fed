// Replays the inputs that are kept from fuzzing. Each file's name begins with
// `accept-` or `refuse-`.

#include "../../Fuzz/Targets.h"
#include "espalier/Support/Files.h"

#include <filesystem>
#include <gtest/gtest.h>

namespace espalier::fuzz {
namespace {

void replay(const char *folder, bool (*target)(std::string_view)) {
  int count = 0;
  for (const auto &file : std::filesystem::directory_iterator(
           std::filesystem::path(ESPALIER_FUZZ_INPUTS) / folder)) {
    std::string name = file.path().filename();
    EXPECT_EQ(target(readFile(file.path())), name.starts_with("accept-"))
        << name;
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Replay, Model) { replay("model", model); }
TEST(Replay, Text) { replay("text", text); }
TEST(Replay, Files) { replay("files", files); }
TEST(Replay, Weights) { replay("weights", weights); }

} // namespace
} // namespace espalier::fuzz
