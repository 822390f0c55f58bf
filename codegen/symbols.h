// The names by which compiled code is linked.
#pragma once

#include <string_view>

namespace taut::detail {

inline constexpr const char* entry_symbol = "taut_kernel";

// Comes before the name of each function given to call_extern. No name of LLVM's or of the runtime starts so.
inline constexpr std::string_view extern_prefix = "extern.";

}  // namespace taut::detail
