// The converters for convolutions and pooling.
#include "onnx/operators/windows.h"

#include <taut/operator.h>

#include <algorithm>

namespace taut::importer {
namespace {

// For convolutions too. ONNX lists the padding before each axis, and then that after each.
op::PoolOptions window_options(const Node& node) {
  using enum op::Padding;
  const auto padding = choice<op::Padding>(
      node, "auto_pad",
      {{"NOTSET", given}, {"", given}, {"VALID", given}, {"SAME_UPPER", same_upper}, {"SAME_LOWER", same_lower}});
  Integers pads = node.attribute<Integers>("pads", {});
  if (std::ranges::none_of(pads, std::identity())) pads.clear();
  const auto middle = pads.begin() + (std::ssize(pads) / 2);
  return {.strides = node.attribute<Integers>("strides", {}),
          .dilations = node.attribute<Integers>("dilations", {}),
          .pad_before = {pads.begin(), middle},
          .pad_after = {middle, pads.end()},
          .padding = padding,
          .partial_windows = flag(node, "ceil_mode"),
          .count_padding = flag(node, "count_include_pad")};
}

Tensors conv(const Node& node) {
  const Tensor y = op::conv(node.input(0), node.input(1), conv_options(node, node.input(1)));
  return {node.has_input(2) ? op::add(y, aligned(node.input(2), y, 1)) : y};
}

// For each of the pooled values, the flat position in x of the first tap that has it.
Tensor positions_of_maxima(const Tensor& x, const Tensor& pooled, bool is_column_major) {
  const auto list = [&](std::string_view name) { return attribute_exprs(pooled, name); };
  const auto first_tap = [&](const Tuple& i) {
    Tuple at{i[0], i[1]};
    std::vector<Axis> taps;
    Expr is_inside = true;
    Expr flat = (i[0] * x.shape()[1]) + i[1];
    for (int d = 2; d < x.rank(); ++d) {
      taps.push_back(reduce_axis(list("window")[d - 2]));
      at.push_back((i[d] * list("strides")[d - 2]) + (taps.back() * list("dilations")[d - 2]) -
                   list("pad_before")[d - 2]);
      is_inside = is_inside && at[d] >= 0 && at[d] < x.shape()[d];
      flat = (flat * x.shape()[d]) + at[d];
    }
    return reduce_min(flat, taps, {.where = is_inside && (x(at) == pooled(i) || x(at) != x(at))});
  };
  const Tensor positions = compute(pooled.shape(), first_tap, "first");
  if (!is_column_major) return positions;
  // The spatial coordinates are taken off the row-major position, last first, and put together in that order.
  return compute(pooled.shape(), [&](const Tuple& i) {
    Expr rest = positions(i);
    Expr within = 0;
    Expr area = 1;
    for (int d = x.rank() - 1; d >= 2; --d) {
      within = (within * x.shape()[d]) + (rest % x.shape()[d]);
      rest = rest / x.shape()[d];
      area = area * x.shape()[d];
    }
    return (rest * area) + within;
  });
}

Tensors max_pool(const Node& node) {
  const Tensor y = op::max_pool(node.input(0), node.attribute<Integers>("kernel_shape"), window_options(node));
  return {y, node.output_count() > 1 ? positions_of_maxima(node.input(0), y, flag(node, "storage_order")) : Tensor()};
}

Tensors average_pool(const Node& node) {
  return {op::average_pool(node.input(0), node.attribute<Integers>("kernel_shape"), window_options(node))};
}

Tensors global_average_pool(const Node& node) {
  const Tensor x = node.input(0);
  return {x.rank() <= 2 ? x : op::reduce_mean(x, axes_between(2, x.rank()), {.keep_dims = true})};
}

}  // namespace

op::ConvOptions conv_options(const Node& node, const Tensor& weights) {
  const auto agrees = [](int64_t given, const Expr& extent) { return extent.as_int().value_or(given) == given; };
  const auto taps = std::span(weights.shape()).subspan(std::min(weights.rank(), 2));
  if (node.has_attribute("kernel_shape") &&
      !std::ranges::equal(node.attribute<Integers>("kernel_shape"), taps, agrees)) {
    throw Error("its kernel_shape is not that of its weights");
  }
  const op::PoolOptions window = window_options(node);
  return {window.strides,   window.dilations, window.pad_before,
          window.pad_after, window.padding,   node.attribute<int64_t>("group", 1)};
}

std::vector<std::string> conv_attributes() {
  return {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"};
}

Operators window_operators() {
  return {
      {"AveragePool",
       {average_pool, {"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads", "strides"}}},
      {"Conv", {conv, conv_attributes()}},
      {"GlobalAveragePool", {global_average_pool}},
      {"MaxPool",
       {max_pool, {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "storage_order", "strides"}}},
  };
}

}  // namespace taut::importer
