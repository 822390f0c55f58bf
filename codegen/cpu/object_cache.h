// Object files and the images of kernels on disk, which many processes share. Whatever goes wrong with them costs only
// time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace taut::detail {

// 32 hexadecimal digits.
std::string hash_text(std::string_view bytes);

// The folder that the environment names. It is empty if that turns the cache off.
std::filesystem::path cache_folder();

class ObjectCache {
 public:
  // In the folder that the environment names. None if that turns it off, or if others could write there.
  static std::optional<ObjectCache> open();

  // `source` is all that decides an object's code.
  std::optional<std::string> find(std::string_view source) const;
  void keep(std::string_view source, const std::string& object) const;

 private:
  explicit ObjectCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path folder_;
};

}  // namespace taut::detail
