// An entry is named for the hash of its source. It starts with a hash of that name and the object, so one that is cut
// short, damaged or under another's name is passed over. It gets its name only once it is whole.
//
// The entries are dealt into shelves. A process that adds one tidies just that shelf, and so lists few files.
#include "codegen/cpu/object_cache.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "runtime/files.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* format_folder = "objects-1";
constexpr uint64_t shelves = 64;
constexpr uintmax_t shelf_bytes = max_cache_bytes / shelves;

fs::path entry_for(std::string_view source) {
  const std::string name = hash_text(source);
  return fs::path(fmt::to_string(XXH3_64bits(name.data(), name.size()) % shelves)) / name;
}

std::string seal_of(const fs::path& entry, std::string_view object) {
  return hash_text(entry.filename().string() + hash_text(object));
}

// The drafts of writers that were killed go the same way.
void remove_the_longest_unused(const fs::path& shelf) {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (fs::directory_iterator file(shelf, ignored), end; file != end; file.increment(ignored)) {
    files.emplace_back(file->last_write_time(ignored), file->path());
  }
  std::ranges::sort(files, std::greater());
  uintmax_t bytes = 0;
  for (const auto& [time, path] : files) {
    std::error_code is_gone;
    const uintmax_t size = fs::file_size(path, is_gone);
    bytes += is_gone ? 0 : size;
    if (bytes > shelf_bytes) fs::remove(path, ignored);
  }
}

}  // namespace

std::string hash_text(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

fs::path cache_folder() {
  if (const char* given = std::getenv("TAUT_CACHE_DIR")) return given;
  if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches != nullptr && *caches == '/') {
    return fs::path(caches) / "taut";
  }
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? fs::path(home) / ".cache/taut" : fs::path();
}

std::optional<ObjectCache> ObjectCache::open() {
  const fs::path root = cache_folder();
  if (root.empty()) return {};
  std::error_code ignored;
  fs::create_directories(root, ignored);
  const fs::path folder = root / format_folder;
  mkdir(folder.c_str(), S_IRWXU);
  // What lies there is run as code.
  struct stat status{};
  const bool is_private =
      stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? std::optional(ObjectCache(folder)) : std::nullopt;
}

std::optional<std::string> ObjectCache::find(std::string_view source) const {
  const fs::path entry = folder_ / entry_for(source);
  std::error_code error;
  const uintmax_t size = fs::file_size(entry, error);
  std::string seal = seal_of(entry, "");
  if (error || size < seal.size() || size > shelf_bytes) return {};
  std::string object(size - seal.size(), '\0');
  std::ifstream file(entry, std::ios::binary);
  file.read(seal.data(), std::ssize(seal)).read(object.data(), std::ssize(object));
  if (!file || seal != seal_of(entry, object)) return {};
  fs::last_write_time(entry, fs::file_time_type::clock::now(), error);
  return object;
}

void ObjectCache::keep(std::string_view source, const std::string& object) const try {
  const fs::path entry = folder_ / entry_for(source);
  if (object.size() > shelf_bytes / 2) return;
  mkdir(entry.parent_path().c_str(), S_IRWXU);
  replace_file(entry, {seal_of(entry, object), object});
  remove_the_longest_unused(entry.parent_path());
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the disk is full or read-only.
}

}  // namespace taut::detail
