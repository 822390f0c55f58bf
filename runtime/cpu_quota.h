// The CPU time that a container allows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace taut::detail {

// The tightest quota on this process's control group or one above it, in CPUs, rounded up. There is none if no group
// sets one, or the files cannot be read. `root` goes before every path, so that a test can supply files of its own.
std::optional<int64_t> cpu_quota(const std::string& root = "");

}  // namespace taut::detail
