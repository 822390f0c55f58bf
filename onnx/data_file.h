// The files that hold a model's external data.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace taut::detail {

// Fills `bytes` from the file that a model names as `location`, starting at `offset`. The file must lie in the model's
// folder. Throws an Error that holds the cause alone.
void read_data_file(const std::filesystem::path& model, const std::string& location, int64_t offset,
                    std::span<char> bytes);

}  // namespace taut::detail
