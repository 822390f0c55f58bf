#include "runtime/files.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <random>

#include "runtime/refuse.h"

namespace taut::detail {

void replace_file(const std::string& path, std::initializer_list<std::string_view> parts, Location where) {
  const auto fail = [&](const char* reason) { refuse(where, {fmt::format("cannot write {}: {}", path, reason)}); };
  if (struct stat old{}; stat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) fail("it is not a regular file");
  // The draft lies in the same folder, because only there is renaming it atomic.
  const std::string draft = fmt::format("{}.taut-{:x}", path.substr(0, path.rfind('/') + 1), std::random_device()());
  std::FILE* file = std::fopen(draft.c_str(), "wbx");
  if (file == nullptr) fail(std::strerror(errno));
  const bool is_written = std::ranges::all_of(parts, [&](std::string_view part) {
    return part.empty() || std::fwrite(part.data(), 1, part.size(), file) == part.size();
  });
  if (std::fclose(file) == 0 && is_written && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  std::remove(draft.c_str());
  fail(std::strerror(error));
}

}  // namespace taut::detail
