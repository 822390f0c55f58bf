// Tests that make files.
#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <string>

#include "runtime/scratch_folder.h"

namespace taut::test {

// Each test has a folder of its own.
class InFolder : public ::testing::Test {
 protected:
  std::string path(const std::string& name) const { return folder_ / name; }

  // Gives the path.
  std::string write(const std::string& name, const std::string& bytes) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

 private:
  detail::ScratchFolder folder_;
};

inline std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace taut::test
