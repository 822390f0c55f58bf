#include "runtime/routine.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "runtime/array.h"
#include "runtime/strides.h"

namespace taut::detail {
namespace {

template <class T>
std::span<const T> elements_of_tile(const BufferWindow& tile) {
  int64_t count = 1;
  for (const int64_t extent : tile.extents) count *= extent;
  return {static_cast<const T*>(tile.data), static_cast<size_t>(count)};
}

// A sum may cancel, so its rounding errors follow the size of its terms and not its own. The tile's largest element
// stands for those.
double allowed_difference(std::span<const double> expected, double tolerance) {
  double largest = 0;
  for (const double value : expected) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return tolerance * largest;
}

template <class T>
void compare_tiles(const std::vector<BufferWindow>& tiles, const std::string& stage, const auto& are_close) {
  const std::span<const T> expected = elements_of_tile<T>(tiles[0]), found = elements_of_tile<T>(tiles[1]);
  const auto [wanted, given] = std::ranges::mismatch(expected, found, are_close);
  if (wanted == expected.end()) return;
  std::vector<int64_t> index;
  for (size_t d = 0; d < tiles[0].extents.size(); ++d) {
    index.push_back((wanted - expected.begin()) / tiles[0].strides[d] % tiles[0].extents[d]);
  }
  throw std::runtime_error(fmt::format("at ({}) of a tile of {} its function gives {}, but its definition gives {}",
                                       fmt::join(index, ", "), stage, *given, *wanted));
}

}  // namespace

Routine extern_routine(const std::string& stage, ExternFunction function, size_t inputs) {
  const auto run = [function = std::move(function), inputs](TautCall& /*call*/, std::vector<BufferWindow>& operands) {
    std::vector<Array> sources, results;
    for (const BufferWindow& window : operands) {
      View view = view_of("the array", window.data, window.extents, window.dtype, Location::current());
      set_strides("the array", view, window.strides.data(), Location::current());
      (sources.size() < inputs ? sources : results).push_back(wrap_view(view, {}));
    }
    function(sources, results);
  };
  return {"the extern stage " + stage, run};
}

Routine intrinsic_routine(const std::string& intrinsic, IntrinsicFunction function) {
  const auto run = [function = std::move(function)](TautCall& /*call*/, std::vector<BufferWindow>& operands) {
    const BufferWindow output = operands.back();
    operands.pop_back();
    function(operands, output);
  };
  return {"the intrinsic " + intrinsic, run};
}

Routine comparing_routine(const std::string& intrinsic, const std::string& stage, DType type, double tolerance) {
  const auto run = [=](TautCall& /*call*/, std::vector<BufferWindow>& tiles) {
    if (type == DType::u64) return compare_tiles<uint64_t>(tiles, stage, std::equal_to<>());
    if (!is_float(type)) return compare_tiles<int64_t>(tiles, stage, std::equal_to<>());
    const double allowed = allowed_difference(elements_of_tile<double>(tiles[0]), tolerance);
    compare_tiles<double>(tiles, stage, [&](double a, double b) {
      return a == b || std::abs(a - b) <= allowed || (std::isnan(a) && std::isnan(b));
    });
  };
  return {"the check of the intrinsic " + intrinsic, run};
}

}  // namespace taut::detail
