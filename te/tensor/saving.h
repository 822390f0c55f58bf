// Definitions as plain data, which Python's pickle stores.
//
//   b(i) = a(i) * n    is saved as its own nodes, and the parts a, i and n
//
// A part is saved once, however many use it, so that what was shared is shared again.
#pragma once

#include <taut/tensor.h>

#include <string>
#include <variant>
#include <vector>

namespace taut::detail {

// An Axis stands for any variable, and a Tensor for its whole definition. These two are the parts.
using Savable = std::variant<Expr, Axis, Tensor>;

struct Saved {
  std::vector<int64_t> numbers = {};  // The first is the version of the format.
  std::vector<std::string> texts = {};
  std::vector<Savable> parts = {};
  std::vector<Array> arrays = {};
  std::vector<ExternFunction> functions = {};
};

[[gnu::visibility("default")]] Saved save_for_pickle(const Savable& value);

// A new thing that means the same, over the parts that it is given. Another version is an Error.
[[gnu::visibility("default")]] Savable restore_from_pickle(Saved saved);

}  // namespace taut::detail
