// What a kernel asks of its arguments.
#pragma once

#include <cstdint>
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
};
using Signature = std::vector<ArgumentRule>;

// A call with no more arguments than this allocates nothing.
inline constexpr unsigned usual_arguments = 32;

// "argument 1 (A)"
std::string argument_name(const Signature& signature, size_t index);

// Refuses arrays that break the rules, a null among them, and an output that overlaps another argument. Otherwise
// fills `passed`, which has room for one per array. It runs on every call, and allocates only to refuse.
void pass_arguments(const Signature& signature, std::span<const View* const> arrays, TautArray* passed, Location where);

}  // namespace taut::detail
