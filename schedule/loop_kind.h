#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace taut::detail {

enum class LoopKind : uint8_t { serial, parallel, vectorized, unrolled };

// Whether its body is written once, for one iteration at a time.
inline bool is_rolled(LoopKind kind) { return kind == LoopKind::serial || kind == LoopKind::parallel; }

inline std::string_view kind_name(LoopKind kind) {
  constexpr std::array<std::string_view, 4> names{"serial", "parallel", "vectorized", "unrolled"};
  return names.at(static_cast<size_t>(kind));
}

}  // namespace taut::detail
