// A model comes from a stranger, and must not make its user read a file outside its folder.
//
// The text of a path does not tell where it leads: any part may be a link, and may become one after it was looked at.
// So the system resolves the path once, and the file that it found is both the one judged and the one read.
#include "onnx/data_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <taut/error.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "runtime/mapped_pages.h"

namespace taut::detail {
namespace {

namespace fs = std::filesystem;

// Holds on to the file that a path leads to. It is not yet open for reading, which a pipe or a device would act on.
class PinnedFile {
 public:
  explicit PinnedFile(const fs::path& path) : descriptor_(open(path.c_str(), O_PATH | O_CLOEXEC)) {
    if (descriptor_ >= 0) return;
    const int reason = errno;
    if (reason == ENOENT) throw Error(fmt::format("its data file {} is missing", path.string()));
    throw Error(fmt::format("its data file {} cannot be read: {}", path.string(), std::strerror(reason)));
  }
  PinnedFile(const PinnedFile&) = delete;
  PinnedFile& operator=(const PinnedFile&) = delete;
  ~PinnedFile() { close(descriptor_); }

  // A name for this very file, whatever happens to the path.
  fs::path handle() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

  // Where it lies, without any link or "..".
  fs::path real_path() const {
    std::error_code error;
    fs::path path = fs::read_symlink(handle(), error);
    if (error) throw Error(fmt::format("it takes /proc to tell where its data file lies: {}", error.message()));
    return path;
  }

 private:
  int descriptor_;
};

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(file, folder).in2 == folder.end();
}

}  // namespace

std::shared_ptr<char> map_data_file(const fs::path& model, const std::string& location, int64_t offset, int64_t size) {
  // The system would read such a name only up to that byte.
  if (location.find('\0') != std::string::npos) throw Error("the name of its data file has a null byte");
  const auto outside = [&] {
    return Error(fmt::format("its data is in \"{}\", outside the model's folder", location));
  };

  // A model that is itself a link, as in a download cache, has two folders: the link's and the target's.
  std::error_code ignored;
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path(), ignored);
  const fs::path folder_of_target = fs::canonical(model, ignored).parent_path();

  // A path that plainly points outside is not even looked up.
  const fs::path path = folder / location;
  if (!lies_in(path.lexically_normal(), folder)) throw outside();

  const PinnedFile pinned(path);
  const fs::path real = pinned.real_path();
  if (!lies_in(real, folder) && !lies_in(real, folder_of_target)) throw outside();
  if (!fs::is_regular_file(pinned.handle(), ignored)) {
    throw Error(fmt::format("its data file {} is not a regular file", path.string()));
  }

  if (size == 0) return {};
  if (offset > static_cast<int64_t>(fs::file_size(pinned.handle(), ignored)) - size) {
    throw Error(fmt::format("its data file {} is cut short", path.string()));
  }

  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  const int file = open(pinned.handle().c_str(), O_RDONLY | O_CLOEXEC);
  void* pages = file < 0 ? MAP_FAILED : mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, file, offset - lead);
  const int reason = errno;
  if (file >= 0) close(file);
  if (pages == MAP_FAILED) {
    throw Error(fmt::format("its data file {} cannot be read: {}", path.string(), std::strerror(reason)));
  }
  return {static_cast<char*>(pages) + lead, MappedPages{pages, static_cast<size_t>(lead + size)}};
}

}  // namespace taut::detail
