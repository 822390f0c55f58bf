// The converters for convolutions and pooling.
#include "onnx/operators/windows.h"

#include <fmt/format.h>
#include <taut/operator.h>

#include <algorithm>
#include <numeric>

namespace taut::importer {
namespace {

op::Padding padding_of(const Node& node) {
  using enum op::Padding;
  return choice<op::Padding>(
      node, "auto_pad",
      {{"NOTSET", given}, {"", given}, {"VALID", given}, {"SAME_UPPER", same_upper}, {"SAME_LOWER", same_lower}});
}

// For convolutions too. ONNX lists the padding before each axis, and then that after each.
op::PoolOptions window_options(const Node& node) {
  const bool is_automatic =
      padding_of(node) != op::Padding::given || node.attribute<std::string>("auto_pad", "") == "VALID";
  Integers pads = node.attribute<Integers>("pads", {});
  if (std::ranges::none_of(pads, std::identity())) pads.clear();
  if (is_automatic && !pads.empty()) throw Error("it has both auto_pad and pads");
  const auto middle = pads.begin() + (std::ssize(pads) / 2);
  return {.strides = node.attribute<Integers>("strides", {}),
          .dilations = node.attribute<Integers>("dilations", {}),
          .pad_before = {pads.begin(), middle},
          .pad_after = {middle, pads.end()},
          .padding = padding_of(node),
          .partial_windows = flag(node, "ceil_mode") && !is_automatic,
          .count_padding = flag(node, "count_include_pad")};
}

Tensor convolution(const Node& node) {
  return with_channel_bias(node, 2, op::conv(node.input(0), node.input(1), conv_options(node, node.input(1))));
}

// A convolution, to which input 3 is added before the activation.
Tensors fused_conv(const Node& node) {
  const Tensor y = node.has_input(3) ? op::add(convolution(node), node.input(3)) : convolution(node);
  const auto given = node.attribute<std::vector<double>>("activation_params", {});
  const auto parameter = [&](size_t k) {
    return k < given.size() ? given[k] : throw Error("it lacks activation_params");
  };
  const auto activation = choice<std::function<Expr(Expr)>>(
      node, "activation",
      {{"", std::identity()},
       {"Relu", [](const Expr& x) { return max(x, 0); }},
       {"Tanh", [](const Expr& x) { return tanh(x); }},
       {"Sigmoid", [](const Expr& x) { return sigmoid(x); }},
       {"LeakyRelu", [&](const Expr& x) { return select(x < 0, x * parameter(0), x); }},
       {"Clip", [&](const Expr& x) { return clamp(x, parameter(0), parameter(1)); }},
       {"HardSigmoid", [&](const Expr& x) { return clamp((x * parameter(0)) + parameter(1), 0, 1); }}});
  const DType type = y.dtype() == DType::f64 ? DType::f64 : DType::f32;
  return {compute(y.shape(), [&](const Tuple& i) { return cast(y.dtype(), activation(cast(type, y(i)))); })};
}

Tensors conv_transpose(const Node& node) {
  const Tensor x = node.input(0);
  const op::ConvOptions given = conv_options(node, node.input(1));
  const auto transposed = [&](const Integers& before, const Integers& after) {
    return op::conv_transpose(
        x, node.input(1),
        {given.strides, given.dilations, before, after, node.attribute<Integers>("output_padding", {}), given.groups});
  };
  Integers wanted = node.attribute<Integers>("output_shape", {});
  if (wanted.empty() && given.padding == op::Padding::given) {
    return {with_channel_bias(node, 2, transposed(given.pad_before, given.pad_after))};
  }
  // The padding is whatever gives the wanted shape. A result that is too short gets zeros at its end.
  const Tensor whole = transposed({}, {});
  const std::vector<WindowSteps> steps = window_steps(node, x.rank());
  if (std::ssize(wanted) == x.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && wanted.size() != steps.size()) throw Error("its output_shape does not fit its input");
  Tuple before(2, 0);
  Tuple after(2, 0);
  for (size_t d = 0; d < steps.size(); ++d) {
    const Expr excess = whole.shape()[2 + d] - (wanted.empty() ? x.shape()[2 + d] * steps[d].stride : wanted[d]);
    before.push_back(-((max(excess, 0) + (given.padding == op::Padding::same_upper ? 0 : 1)) / 2));
    after.push_back(-excess - before.back());
  }
  return {with_channel_bias(node, 2, op::pad(whole, before, after))};
}

// The flat position in the whole of x of each window's greatest value.
Tensor positions_of_maxima(const Node& node) {
  const Tensor x = node.input(0);
  const Tensor in_plane = op::argmax_pool(x, node.attribute<Integers>("kernel_shape"), window_options(node));
  return compute(in_plane.shape(), [&](const Tuple& i) {
    // For column-major order the coordinates are taken off the position, last first, and put together in that order.
    Expr rest = in_plane(i);
    Expr by_columns = 0;
    Expr area = 1;
    for (int d = x.rank() - 1; d >= 2; --d) {
      by_columns = (by_columns * x.shape()[d]) + (rest % x.shape()[d]);
      rest = rest / x.shape()[d];
      area = area * x.shape()[d];
    }
    return (((i[0] * x.shape()[1]) + i[1]) * area) + (flag(node, "storage_order") ? by_columns : in_plane(i));
  });
}

Tensors max_pool(const Node& node) {
  return {op::max_pool(node.input(0), node.attribute<Integers>("kernel_shape"), window_options(node)),
          node.output_count() > 1 ? positions_of_maxima(node) : Tensor()};
}

// The sum of each window, where padding counts as 0.
Tensor window_sums(const Node& node, const Tensor& x) {
  // Any other pool has the same windows.
  const Tensor like = op::max_pool(x, node.attribute<Integers>("kernel_shape"), window_options(node));
  return compute(like.shape(), [&](Tuple i) {
    std::vector<Axis> taps;
    for (int d = 2; d < like.rank(); ++d) {
      const auto given = [&](std::string_view name) { return attribute_exprs(like, name)[d - 2]; };
      taps.push_back(reduce_axis(given("window")));
      i[d] = (i[d] * given("strides")) + (taps.back() * given("dilations")) - given("pad_before");
    }
    return sum(op::padded_at(x, i), taps);
  });
}

// ONNX does not say whether what a last window has beyond the padding counts as padding. To PyTorch and ONNX Runtime it
// does not. Dilated windows come from no framework, and to ONNX's own evaluator and tests it does.
Tensors average_pool(const Node& node) {
  const Tensor x = node.input(0);
  const auto window = node.attribute<Integers>("kernel_shape");
  const op::PoolOptions options = window_options(node);
  const Tensor means = op::average_pool(x, window, options);
  const bool is_dilated = std::ranges::any_of(options.dilations, [](int64_t dilation) { return dilation > 1; });
  if (!is_dilated || !options.partial_windows || !options.count_padding) return {means};
  const double taps = std::accumulate(window.begin(), window.end(), 1.0, std::multiplies());
  return {to_type(op::divide(window_sums(node, to_working_type(x)), taps), x.dtype())};
}

// The p-th root of what `add_up` makes of the p-th powers.
Tensors pooled_norm(const Node& node, const std::function<Tensor(const Tensor&)>& add_up) {
  const Tensor x = node.input(0);
  const double p = node.opset() < 2 ? node.attribute<double>("p", 2) : double(node.attribute<int64_t>("p", 2));
  if (!(p > 0)) throw Error(fmt::format("its p is {}", p));
  const Tensor sizes = op::abs(op::cast(x, x.dtype() == DType::f64 ? DType::f64 : DType::f32));
  if (p == 1) return {op::cast(add_up(sizes), x.dtype())};
  if (p == 2) return {op::cast(op::sqrt(add_up(op::multiply(sizes, sizes))), x.dtype())};
  return {op::cast(op::pow(add_up(op::pow(sizes, p)), 1 / p), x.dtype())};
}

Tensors lp_pool(const Node& node) {
  return pooled_norm(node, [&](const Tensor& powers) { return window_sums(node, powers); });
}

Tensor globally_pooled(const Tensor& x, decltype(&op::reduce_sum) reduction) {
  return x.rank() <= 2 ? x : reduction(x, axes_between(2, x.rank()), {.keep_dims = true}, nowhere);
}

Tensors global_lp_pool(const Node& node) {
  return pooled_norm(node, [](const Tensor& powers) { return globally_pooled(powers, op::reduce_sum); });
}

Tensors max_unpool(const Node& node) {
  const Tensor x = node.input(0);
  const std::vector<WindowSteps> steps = window_steps(node, x.rank());
  const auto window = node.attribute<Integers>("kernel_shape");
  if (window.size() != steps.size()) throw Error("its kernel_shape does not fit its input");
  Tuple shape = x.shape();
  for (size_t d = 0; d < steps.size(); ++d) {
    shape[2 + d] = ((shape[2 + d] - 1) * steps[d].stride) + window[d] - steps[d].before - steps[d].after;
  }
  if (node.has_input(2)) shape = node.elements(2);
  const Tensor zeros = op::flatten(op::full(shape, 0, x.dtype()));
  const Tensor positions = op::flatten(op::reshape(node.input(1), x.shape()));
  return {op::reshape(op::scatter_elements(zeros, positions, op::flatten(x)), shape)};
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

Tensor with_channel_bias(const Node& node, int k, const Tensor& image) {
  if (!node.has_input(k)) return image;
  return op::add(image, aligned(op::reshape(node.input(k), {image.shape()[1]}), image, 1));
}

std::vector<WindowSteps> window_steps(const Node& node, int rank) {
  if (rank < 3) throw Error("its image has no spatial axis");
  const size_t axes = rank - 2;
  const auto list = [&](const std::string& name, size_t count, int64_t least) {
    Integers given = node.attribute<Integers>(name, {});
    if (given.empty()) given.assign(count, least);
    if (given.size() == count && std::ranges::min(given) >= least && std::ranges::max(given) <= INT32_MAX) return given;
    throw Error(fmt::format("its {} must be {} numbers from {} to {}", name, count, least, INT32_MAX));
  };
  const Integers strides = list("strides", axes, 1);
  const Integers dilations = list("dilations", axes, 1);
  const Integers pads = list("pads", 2 * axes, 0);
  std::vector<WindowSteps> steps;
  for (size_t d = 0; d < axes; ++d) steps.push_back({strides[d], dilations[d], pads[d], pads[axes + d]});
  return steps;
}

Operators window_operators() {
  const auto with = [](std::vector<std::string> names, const std::vector<std::string>& more) {
    names.insert(names.end(), more.begin(), more.end());
    return names;
  };
  const std::vector<std::string> pools{"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"};
  return {
      {"AveragePool", {average_pool, with(pools, {"count_include_pad"})}},
      {"Conv", {[](const Node& node) { return Tensors{convolution(node)}; }, conv_attributes()}},
      {"ConvTranspose", {conv_transpose, with(conv_attributes(), {"output_padding", "output_shape"})}},
      {"GlobalAveragePool",
       {[](const Node& node) { return Tensors{globally_pooled(node.input(0), op::reduce_mean)}; }}},
      {"GlobalLpPool", {global_lp_pool, {"p"}}},
      {"GlobalMaxPool", {[](const Node& node) { return Tensors{globally_pooled(node.input(0), op::reduce_max)}; }}},
      {"LpPool", {lp_pool, with(pools, {"p"})}},
      {"MaxPool", {max_pool, with(pools, {"storage_order"})}},
      {"MaxUnpool", {max_unpool, {"kernel_shape", "pads", "strides"}, {2}}},
      {"com.microsoft.FusedConv", {fused_conv, with(conv_attributes(), {"activation", "activation_params"})}},
  };
}

}  // namespace taut::importer
