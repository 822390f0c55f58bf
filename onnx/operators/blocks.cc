// The converters that move the blocks of an image about.
#include <fmt/format.h>

#include <algorithm>

#include "onnx/operators/windows.h"

namespace taut::importer {
namespace {

int64_t block_size_of(const Node& node) {
  if (node.input(0).rank() != 4) throw Error("its input must have four axes");
  const auto size = node.attribute<int64_t>("blocksize");
  if (size < 1 || size > INT32_MAX) throw Error(fmt::format("its blocksize is {}", size));
  return size;
}

// Whether the elements of a block are neighbours among the channels.
bool keeps_blocks_together(const Node& node) { return choice<bool>(node, "mode", {{"DCR", false}, {"CRD", true}}); }

Tensors depth_to_space(const Node& node) {
  const int64_t size = block_size_of(node);
  const Tensor x = node.input(0);
  const auto& [n, c, h, w] = std::tie(x.shape()[0], x.shape()[1], x.shape()[2], x.shape()[3]);
  const Expr depth = c / (size * size);
  const Tensor blocks = keeps_blocks_together(node)
                            ? op::transpose(op::reshape(x, {n, depth, size, size, h, w}), {0, 1, 4, 2, 5, 3})
                            : op::transpose(op::reshape(x, {n, size, size, depth, h, w}), {0, 3, 4, 1, 5, 2});
  return {op::reshape(blocks, {n, depth, h * size, w * size})};
}

Tensors space_to_depth(const Node& node) {
  const int64_t size = block_size_of(node);
  const Tensor x = node.input(0);
  const auto& [n, c, h, w] = std::tie(x.shape()[0], x.shape()[1], x.shape()[2], x.shape()[3]);
  const Tensor blocks = op::reshape(x, {n, c, h / size, size, w / size, size});
  const Integers order = keeps_blocks_together(node) ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4};
  return {op::reshape(op::transpose(blocks, order), {n, c * size * size, h / size, w / size})};
}

// An odd element out is cut from the end, or added there.
Tensors center_crop_pad(const Node& node) {
  const Tensor x = node.input(0);
  const Integers axes = node.attribute<Integers>("axes", axes_between(0, x.rank()));
  const Tuple wanted = node.elements(1);
  if (wanted.size() != axes.size()) {
    throw Error(fmt::format("it has {} extents for {} axes", wanted.size(), axes.size()));
  }
  Tuple before(x.rank(), 0);
  Tuple after(x.rank(), 0);
  for (size_t k = 0; k < axes.size(); ++k) {
    const int d = counted_from_0(axes[k], x.rank());
    const Expr growth = wanted[k] - x.shape()[d];
    before[d] = (max(growth, 0) / 2) - (max(-growth, 0) / 2);
    after[d] = growth - before[d];
  }
  return {op::pad(x, before, after, {.value = cast(x.dtype(), 0)})};
}

// Adds each block into a padded image, and then drops the padding.
Tensors columns_to_image(const Node& node) {
  const Tensor x = node.input(0);
  const Tuple image = node.elements(1);
  const Tuple block = node.elements(2);
  if (x.rank() != 3 || image.size() != block.size()) throw Error("its input, its image and its blocks do not fit");
  const size_t rank = image.size();
  const std::vector<WindowSteps> steps = window_steps(node, static_cast<int>(rank) + 2);
  Expr channels = x.shape()[1];
  for (const Expr& taps : block) channels = channels / taps;
  Tuple domain{x.shape()[0], channels};
  Tuple padded = domain;
  domain.insert(domain.end(), block.begin(), block.end());
  Tuple before(2, 0);
  Tuple after(2, 0);
  for (size_t d = 0; d < rank; ++d) {
    domain.push_back(steps[d].places(image[d], block[d]));
    padded.push_back(steps[d].before + image[d] + steps[d].after);
    before.emplace_back(-steps[d].before);
    after.emplace_back(-steps[d].after);
  }
  const DType type = is_float(x.dtype()) && x.dtype() != DType::f64 ? DType::f32 : x.dtype();
  const Tensor columns = op::reshape(op::cast(x, type), domain);
  const auto update = [&](const Tuple& i) {
    Tuple at{i[0], i[1]};
    for (size_t d = 0; d < rank; ++d) {
      at.push_back((i[2 + d] * steps[d].dilation) + (i[2 + rank + d] * steps[d].stride));
    }
    return Update{at, columns(i)};
  };
  const auto plus = [&](const Expr& a, const Expr& b) { return type == DType::boolean ? a || b : a + b; };
  const Tensor sums = scatter(op::full(padded, cast(type, 0), type), domain, update, {plus, Algebra::commutative});
  return {op::cast(op::pad(sums, before, after, {.value = cast(type, 0)}), x.dtype())};
}

}  // namespace

Operators block_operators() {
  return {
      {"CenterCropPad", {center_crop_pad, {"axes"}, {1}}},
      {"Col2Im", {columns_to_image, {"dilations", "pads", "strides"}, {1, 2}}},
      {"DepthToSpace", {depth_to_space, {"blocksize", "mode"}}},
      {"SpaceToDepth", {space_to_depth, {"blocksize", "mode"}}},
  };
}

}  // namespace taut::importer
