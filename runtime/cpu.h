// The instructions that an exported kernel may use beyond the oldest CPU of its architecture: those that the runtime
// can ask this CPU about. The names are LLVM's.
#pragma once

#include <span>
#include <string_view>

namespace taut::detail {

// Those of every architecture, since a kernel may be exported for another.
extern const std::span<const std::string_view> checked_features;

// Whether the CPU and the operating system both support it. False for a name that is not listed.
bool cpu_has(std::string_view feature);

}  // namespace taut::detail
