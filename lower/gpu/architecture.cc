#include "lower/gpu/architecture.h"

#include <fmt/ranges.h>

#include <array>
#include <vector>

#include "runtime/refuse.h"

namespace taut::detail {

GpuArchitecture find_gpu_architecture(const std::string& name, Location where) {
  constexpr auto all = std::to_array<GpuArchitecture>({{80, 163 << 10},
                                                       {86, 99 << 10},
                                                       {87, 163 << 10},
                                                       {89, 99 << 10},
                                                       {90, 227 << 10},
                                                       {100, 227 << 10},
                                                       {120, 99 << 10}});
  std::vector<std::string> names;
  for (const GpuArchitecture& architecture : all) {
    if (names.emplace_back(fmt::format("sm_{}", architecture.number)) == name || name.empty()) return architecture;
  }
  refuse(where, {.cause = fmt::format("\"{}\" is no architecture of a GPU that Taut knows", name),
                 .hint = fmt::format("give one of {}; its code runs on later ones too", fmt::join(names, ", "))});
}

}  // namespace taut::detail
