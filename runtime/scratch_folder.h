// Where files are written before they get their names.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "runtime/refuse.h"

namespace taut::detail {

// A new folder for temporary files. The destructor removes it, with all that it holds.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent = std::filesystem::temp_directory_path()) {
    std::string name = parent / ".taut-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      refuse({}, {.cause = fmt::format("cannot write in {}: {}", parent.string(), std::strerror(errno))});
    }
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace taut::detail
