// Computing one box of an output from just the parts of the inputs that it needs. docs/dask.md shows it at work.
#pragma once

#include <taut/kernel.h>
#include <taut/windowed_stage.h>

#include <cstdint>
#include <vector>

namespace taut::detail {
struct InputBoundsData;
struct BoxKernelData;
}  // namespace taut::detail

#pragma GCC visibility push(default)
namespace taut {

/// Along each axis, the indices from `begin` up to but without `end`.
struct Box {
  std::vector<int64_t> begin = {};
  std::vector<int64_t> end = {};
};

/// Which parts of its inputs a box of an output needs. It compiles nothing.
class InputBounds : public detail::Handle<const detail::InputBoundsData> {
 public:
  InputBounds() = default;
  /// The outputs have one shape, and no size is symbolic. `inputs` lists every placeholder that they read.
  InputBounds(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
              Location where = Location::current());

  /// For each input, boxes that together hold all that is read of it. They may overlap.
  std::vector<std::vector<Box>> needs(const Box& box, Location where = Location::current()) const;
};

/// Compiled code for any box of some outputs. Many threads may call it at once.
class BoxKernel : public detail::Handle<const detail::BoxKernelData> {
 public:
  using Handle::Handle;

  /// As `InputBounds::needs`, but for all of each axis that the tile spans.
  std::vector<std::vector<Box>> needs(const Box& box, Location where = Location::current()) const;
  /// A new array for each output, of the box's shape. For each input it takes windows that cover what the box needs.
  std::vector<Array> run(const Box& box, const std::vector<std::vector<TensorWindow>>& inputs,
                         Location where = Location::current()) const;
};

/// As `build`, but the kernel computes any box of the schedule's outputs. `inputs` lists every placeholder. `tile` is
/// the shape that the stages' buffers are made for, and a larger box is computed in pieces of that shape.
BoxKernel build_for_boxes(const Schedule& schedule, const std::vector<Tensor>& inputs, const std::vector<int64_t>& tile,
                          const BuildOptions& options = {}, Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
