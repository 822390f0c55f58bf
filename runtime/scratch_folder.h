#pragma once

#include <fmt/format.h>
#include <taut/error.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace taut::detail {

// A new folder, which goes with all that is in it.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent = std::filesystem::temp_directory_path()) {
    std::string name = parent / ".taut-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw Error(fmt::format("cannot write in {}: {}", parent.string(), std::strerror(errno)));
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
