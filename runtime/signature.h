// What a kernel asks of its arguments.
#pragma once

#include <taut/target.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/abi.h"
#include "runtime/layout.h"

namespace taut::detail {

// The type and shape that one argument must have. The kernel itself checks the extents that are symbolic.
struct ArgumentRule {
  static constexpr int64_t any_extent = -1;

  std::string name;
  DType type;
  std::vector<int64_t> shape;
  std::string shape_text;  // For messages, with the names of the sizes: "(n, 64)".
  bool is_output;
  bool follows_from_inputs = false;          // It is an output, and its shape does.
  std::optional<size_t> in_place_with = {};  // An output and the input that it updates name each other.
  Device device = Device::cpu;               // That of the kernel.
};
using Signature = std::vector<ArgumentRule>;

// A call with no more arguments than this allocates nothing.
inline constexpr unsigned usual_arguments = 32;

// "argument 1 (A)"
std::string argument_name(const Signature& signature, size_t index);

// Refuses a call with another number of arguments.
void check_argument_count(const Signature& signature, size_t count, Location where);

// Refuses arrays that break the rules, a null among them, and an output that is read-only or overlaps anything but the
// input that it updates. Otherwise fills `passed`, which has room for one per array, and says whether that will do for
// code that takes dense arrays. It runs on every call, and allocates only to refuse.
bool pass_arguments(const Signature& signature, std::span<const View* const> arrays, TautArray* passed, Location where);

// What code must allow for, for each array. An input that is updated in place goes by its output's strides.
std::vector<ArrayLayout> layouts_of(const Signature& signature, std::span<const View* const> arrays);

// Changes `passed` to suit code for these layouts. It then points into the result.
[[nodiscard]] std::vector<int64_t> pass_strides(std::span<const ArrayLayout> layouts,
                                                std::span<const View* const> arrays, TautArray* passed);

// The same as `pass_arguments`, to ask a TautEntry for the shapes of those outputs that are null among the arrays. The
// result is the entry's `shapes`, and once it has run, `passed` has those shapes.
[[nodiscard]] std::vector<int64_t> pass_shapes(const Signature& signature, std::span<const View* const> arrays,
                                               TautArray* passed, Location where);

}  // namespace taut::detail
