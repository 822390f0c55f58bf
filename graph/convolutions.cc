// With the channels innermost, the vectors of a convolution run along its filters, however small or strided its image:
//
//   y(n, f, i) = sum over c, k of x(n, c, i + k) * w(f, c, k)
//   becomes    t(n, i, f) = sum over k, c of padded(n, i + k, c) * w(f, c, k)    and    y = channels_first(t)
#include "graph/convolutions.h"

#include <taut/operator.h>

#include "graph/channels_last.h"
#include "te/ops/call.h"
#include "te/tensor/formula.h"

namespace taut::detail {
namespace {

using op::joined;
using op::part_of;

Tuple padded_extents(const Convolution& conv) {
  Tuple extents;
  for (size_t d = 0; d < conv.window.size(); ++d) {
    extents.push_back(conv.pad_before[d] + conv.image.shape()[2 + d] + conv.pad_after[d]);
  }
  return extents;
}

// (..., groups * filters) as (groups, ..., filters).
Tensor by_groups(const Tensor& weights, int64_t groups) {
  const Expr filters = weights.shape().back() / groups;
  const auto element = [&](const Tuple& i) {
    return weights(joined({part_of(i, 1, i.size() - 1), {(i.front() * filters) + i.back()}}));
  };
  return compute(joined({{groups}, op::replaced(weights.shape(), weights.rank() - 1, filters)}), element,
                 "conv.groups");
}

}  // namespace

Convolution::Convolution(const Tensor& result)
    : result(result),
      image(operation_of(result).inputs[0]),
      weights(operation_of(result).inputs[1]),
      window(attribute_exprs(result, "window")),
      strides(attribute_exprs(result, "strides")),
      dilations(attribute_exprs(result, "dilations")),
      pad_before(attribute_exprs(result, "pad_before")),
      pad_after(attribute_exprs(result, "pad_after")),
      extents(part_of(result.shape(), 2, result.rank())),
      groups(attribute_exprs(result, "groups")[0]->payload) {
  if (!product_of(weights.shape()).as_int() || !image.shape()[1].as_int()) return;
  filters = weights.shape()[0].as_int().value_or(0) / groups;
  depth = weights.shape()[1].as_int().value_or(0);
}

bool Convolution::has_fixed_padding() const { return std::ranges::none_of(joined({pad_before, pad_after}), uses_size); }

op::ConvOptions Convolution::options() const {
  const auto numbers = [](const Tuple& all) {
    std::vector<int64_t> values;
    for (const Expr& e : all) values.push_back(e->payload);
    return values;
  };
  return {numbers(strides), numbers(dilations), numbers(pad_before), numbers(pad_after), op::Padding::given, groups};
}

Tensor Convolution::padded_channels_last(const Tuple& padded) const {
  const auto element = [&](const Tuple& i) {
    Tuple index{i.front(), i.back()};
    Expr is_inside = true;
    for (size_t d = 0; d < padded.size(); ++d) {
      const Expr& position = index.emplace_back(i[1 + d] - pad_before[d]);
      const Expr& extent = image.shape()[2 + d];
      if (!padded[d].same_as(extent) || pad_before[d].as_int() != 0) {
        is_inside = is_inside && position >= 0 && position < extent;
      }
    }
    return is_true(is_inside) ? image(index) : select(is_inside, image(index), 0);
  };
  return compute(joined({{image.shape()[0]}, padded, {image.shape()[1]}}), element, "conv.padded");
}

Tensor Convolution::weights_channels_last() const {
  std::vector<int64_t> order;
  for (int d = 2; d < weights.rank(); ++d) order.push_back(d);
  order.insert(order.end(), {1, 0});
  return op::transpose(weights, order);
}

Tensor convolve_channels_last(const Convolution& conv, const Target& target) {
  const int64_t half_a_vector = target.lanes(DType::f32) / 2;
  const bool is_depthwise = conv.depth == 1 && conv.filters == 1;
  const int64_t in_lanes = is_depthwise ? conv.groups : std::max(conv.filters, conv.groups == 1 ? conv.depth : 0);
  if (conv.depth == 0 || conv.filters == 0 || in_lanes <= half_a_vector) return {};

  // With few filters the lanes run along the depth, so the weights keep that innermost.
  const bool has_few_filters = !is_depthwise && conv.filters <= half_a_vector;
  const Tensor image = conv.padded_channels_last(padded_extents(conv));
  const bool has_groups = conv.groups > 1 && !is_depthwise;
  Tensor weights = has_few_filters ? channels_moved_last(conv.weights) : conv.weights_channels_last();
  if (has_groups && !has_few_filters) weights = by_groups(weights, conv.groups);
  const DType type = conv.result.dtype();
  const auto sum_at = [&](const Tuple& i, const Expr& group) {
    std::vector<Axis> axes;
    Tuple pixel{i[0]};
    for (size_t d = 0; d < conv.window.size(); ++d) {
      const Axis& tap = axes.emplace_back(reduce_axis(conv.window[d], fmt::format("w{}", d)));
      pixel.push_back((i[1 + d] * conv.strides[d]) + (tap * conv.dilations[d]));
    }
    pixel.push_back((group * conv.depth) + axes.emplace_back(reduce_axis(conv.depth, "c")));
    Tuple weight = joined({has_groups ? Tuple{group} : Tuple(), as_exprs(axes), {i.back()}});
    if (has_few_filters) weight = joined({{(group * conv.filters) + i.back()}, as_exprs(axes)});
    return sum(op::product_in(type, image(pixel), weights(weight)), axes, {.result = type});
  };
  const Tuple pixels = joined({{image.shape()[0]}, conv.extents});
  const Tuple shape = joined({pixels, {conv.groups * conv.filters}});
  if (!has_groups) {
    return channels_first(
        compute(shape, [&](const Tuple& i) { return sum_at(i, is_depthwise ? i.back() : 0); }, "conv"));
  }
  // With an axis of their own, the filters of a group are seen to share what they read.
  const auto in_group = [&](const Tuple& i) { return sum_at(i, i[pixels.size()]); };
  return channels_first(op::reshape(compute(joined({pixels, {conv.groups, conv.filters}}), in_group, "conv"), shape));
}

}  // namespace taut::detail
