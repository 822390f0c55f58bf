// An extern stage that can be computed in parts, such as a library's filter on each tile of its reader.
#pragma once

#include <taut/tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// The indices from `begin` up to but without `end`.
struct IndexRange {
  Expr begin = {}, end = {};
};

/// For each input of a stage, one range for each of its axes.
using InputRanges = std::vector<std::vector<IndexRange>>;

/// A box of a tensor's elements, with any strides.
struct TensorWindow {
  Array array = {};
  /// The indices in the tensor of the array's first element.
  std::vector<int64_t> origin = {};
};

/// Fills `outputs`, which are never empty, from `inputs`. The arrays are valid during the call only.
using WindowFunction =
    std::function<void(const std::vector<TensorWindow>& inputs, const std::vector<TensorWindow>& outputs)>;

/// Like `extern_stage`, but the function computes only the box that is read, and gets only the box of each input that
/// this needs, cut off at the input's edges. `needs` takes the indices of an element, and gives what that depends on.
std::vector<Tensor> windowed_stage(const Shape& shape, const std::vector<DType>& types,
                                   const std::vector<Tensor>& inputs, const detail::IndexFunction<InputRanges>& needs,
                                   WindowFunction function, const Name& name = {},
                                   Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
