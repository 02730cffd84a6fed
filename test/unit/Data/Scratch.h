// A folder for a test's files, and a check on the text of an error.

#ifndef ESPALIER_TEST_UNIT_DATA_SCRATCH_H
#define ESPALIER_TEST_UNIT_DATA_SCRATCH_H

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#define EXPECT_SAYS(text, part)                                                \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

namespace espalier::testing {

struct Scratch {
  Scratch() { EXPECT_NE(::mkdtemp(path.data()), nullptr); }
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;
  ~Scratch() { std::filesystem::remove_all(path); }

  std::string write(const std::string &name, std::string_view text) const {
    std::filesystem::path file = std::filesystem::path(path) / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << text;
    return file;
  }

  std::string path = ::testing::TempDir() + "espalier-XXXXXX";
};

} // namespace espalier::testing

#endif
