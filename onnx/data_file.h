// The files that hold a model's external data.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace taut::detail {

// Maps `size` bytes of the file that a model names as `location`, starting at `offset`. The file must lie in the
// model's folder. Throws an Error that holds the cause alone.
std::shared_ptr<char> map_data_file(const std::filesystem::path& model, const std::string& location, int64_t offset,
                                    int64_t size);

}  // namespace taut::detail
