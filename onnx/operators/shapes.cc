// The converters that make or arrange elements.
#include <fmt/format.h>

#include <algorithm>

#include "onnx/node.h"
#include "te/expr/node.h"

namespace taut::importer {
namespace {

template <class T, class Given>
Tensor constant_of(const std::vector<Given>& values, const Shape& shape) {
  const Array array(shape, dtype_of<T>());
  std::ranges::copy(values, array.values<T>().begin());
  return constant(array);
}

// A Constant has its value in one of several attributes.
Values literal(const Node& node) {
  if (node.has_attribute("value_int")) {
    return {constant_of<int64_t>(Integers{node.attribute<int64_t>("value_int")}, {})};
  }
  if (node.has_attribute("value_float")) {
    return {constant_of<float>(std::vector{node.attribute<double>("value_float")}, {})};
  }
  if (node.has_attribute("value_ints")) {
    const auto values = node.attribute<Integers>("value_ints");
    return {constant_of<int64_t>(values, {std::ssize(values)})};
  }
  if (node.has_attribute("value_floats")) {
    const auto values = node.attribute<std::vector<double>>("value_floats");
    return {constant_of<float>(values, {std::ssize(values)})};
  }
  return {Value(constant(node.attribute<Array>(node.has_attribute("sparse_value") ? "sparse_value" : "value")),
                node->node.narrow)};
}

Values constant_of_shape(const Node& node) {
  const Tensor value = constant(node.attribute<Array>("value", Array({}, DType::f32)), "value");
  return {Value(op::broadcast_to(op::reshape(value, {}), node.elements(0)), node->node.narrow)};
}

// With floats only the length decides a shape, and the numbers may be data.
Tensors range(const Node& node) {
  const DType type = node.input(0).dtype();
  if (!is_float(type)) return {op::arange(only_element(node, 0), only_element(node, 1), only_element(node, 2), type)};
  const auto number = [&](int k) { return cast(DType::f64, op::reshape(node.input(k), {})()); };
  const Tensor length =
      compute({}, [&] { return max(cast(DType::i64, ceil((number(1) - number(0)) / number(2))), 0); }, "length");
  return {compute({size_from(node, length)},
                  [&](const Expr& i) { return cast(type, number(0) + (cast(DType::f64, i) * number(2))); })};
}

Tensors shape(const Node& node) {
  const Tensor all = op::shape_of(node.input(0));
  if (!node.has_attribute("start") && !node.has_attribute("end")) return {all};
  return {op::slice(all, {{0, node.attribute<int64_t>("start", 0), node.attribute<int64_t>("end", INT64_MAX)}})};
}

// Whether a symbolic extent of a Reshape can be 0 in a valid model, and then be told from the input's extent. If it
// is made of the input's own sizes, the input is empty then, and only a -1 lets that fill another shape.
bool may_matter_if_zero(const Expr& extent, const Tensor& x, const Tuple& extents) {
  const auto is_in_input = [&](const detail::Node* size) {
    return std::ranges::any_of(x.shape(),
                               [&](const Expr& own) { return std::ranges::count(own->variables, size) > 0; });
  };
  return std::ranges::count(extents, -1, &Expr::as_int) > 0 || !std::ranges::all_of(extent->variables, is_in_input);
}

// An extent of 0 stands for that of the input, unless `allowzero` is set.
Tensors reshape(const Node& node) {
  const Tensor x = node.input(0);
  Tuple extents = node.elements(1);
  for (size_t d = 0; d < extents.size(); ++d) {
    Expr& extent = extents[d] = cast(DType::i64, extents[d]);
    if (d < x.shape().size() && extent.same_as(x.shape()[d])) continue;
    if (decided(node, extent == -1) == true) extent = cast(DType::i64, -1);
    if (d >= x.shape().size() || flag(node, "allowzero")) continue;
    const std::optional<bool> is_zero = decided(node, extent == 0);
    if (is_zero == true) extent = x.shape()[d];
    if (!is_zero && may_matter_if_zero(extent, x, extents)) extent = select(extent == 0, x.shape()[d], extent);
  }
  return {op::reshape(x, extents)};
}

Tensors squeeze(const Node& node) {
  const Tensor x = node.input(0);
  Integers axes = integers_from(node, "axes", 1);
  if (!axes.empty()) return {op::squeeze(x, axes)};
  for (int d = 0; d < x.rank(); ++d) {
    if (fixed(node, x.shape()[d] == 1, "it names no axes, so which ones it drops") != 0) axes.push_back(d);
  }
  return {axes.empty() ? x : op::squeeze(x, axes)};
}

Tensors unsqueeze(const Node& node) {
  if (!node.has_attribute("axes") && !node.has_input(1)) throw Error("it names no axes");
  return {op::expand_dims(node.input(0), integers_from(node, "axes", 1))};
}

Tensors flatten(const Node& node) { return {op::batch_flatten(node.input(0), node.attribute<int64_t>("axis", 1))}; }
Tensors transpose(const Node& node) { return {op::transpose(node.input(0), node.attribute<Integers>("perm", {}))}; }
Tensors tile(const Node& node) { return {op::tile(node.input(0), node.elements(1))}; }

// Both sides broadcast: an extent of 1 in the given shape keeps that of the input.
Tensors expand(const Node& node) {
  return {op::broadcast_to(node.input(0), op::broadcast_shapes(node.input(0).shape(), node.elements(1)))};
}

Tensors concat(const Node& node) { return {op::concat(all_inputs(node), node.attribute<int64_t>("axis"))}; }

Tensors split(const Node& node) {
  const Tensor x = node.input(0);
  const int axis = axis_of(node, 0, x.rank());
  const int64_t parts = node.output_count();
  std::vector<Expr> extents = sizes_from(node, "split", 1);
  if (parts == 0 || node.attribute<int64_t>("num_outputs", extents.empty() ? parts : std::ssize(extents)) != parts) {
    throw Error(fmt::format("it has {} outputs, and asks for another number of parts", parts));
  }
  if (extents.empty()) {
    // Equal parts. From opset 18 on the last may be shorter: 7 into 3 gives 3, 3 and 1.
    const Expr whole = x.shape()[axis];
    extents.assign(parts, (whole + (parts - 1)) / parts);
    if (node.opset() >= 18) extents.back() = whole - (extents[0] * (parts - 1));
  }
  return op::split(x, extents, axis);
}

// The axes that a list with `count` entries is about: by default the first ones.
Integers axes_for(const Node& node, int k, size_t count) {
  Integers axes = integers_from(node, "axes", k);
  if (axes.empty()) axes = axes_between(0, static_cast<int64_t>(count));
  if (axes.size() != count) throw Error(fmt::format("it names {} axes, and has values for {}", axes.size(), count));
  for (int64_t& axis : axes) axis = counted_from_0(axis, node.input(0).rank());
  return axes;
}

Tensors slice(const Node& node) {
  const Tensor x = node.input(0);
  const std::vector<Expr> starts = sizes_from(node, "starts", 1);
  const std::vector<Expr> ends = sizes_from(node, "ends", 2);
  const Integers steps = node.has_input(4) ? integers_from(node, "steps", 4) : Integers(starts.size(), 1);
  if (ends.size() != starts.size() || steps.size() != starts.size()) {
    throw Error("its starts, ends and steps differ in number");
  }
  std::vector<op::Slice> slices;
  for (const int64_t axis : axes_for(node, 3, starts.size())) {
    const size_t k = slices.size();
    // Going backwards from before the first element, ONNX takes that element, where Python takes none.
    slices.push_back({axis, steps[k] < 0 ? max(starts[k], -x.shape()[axis]) : starts[k], ends[k], steps[k]});
  }
  return {op::slice(x, slices)};
}

Tensors pad(const Node& node) {
  using enum op::PadMode;
  const Tensor x = node.input(0);
  const std::vector<Expr> pads = sizes_from(node, "pads", 1);
  const Integers axes = axes_for(node, 3, node.has_input(3) ? pads.size() / 2 : x.rank());
  if (pads.size() != 2 * axes.size()) throw Error(fmt::format("it has {} pads for {} axes", pads.size(), axes.size()));
  // `pads` has the count before each of the axes, and then the count after each.
  std::vector<Expr> before(x.rank(), 0);
  std::vector<Expr> after(x.rank(), 0);
  for (size_t k = 0; k < axes.size(); ++k) {
    before[axes[k]] = pads[k];
    after[axes[k]] = pads[axes.size() + k];
  }
  const auto mode =
      choice<op::PadMode>(node, "mode", {{"constant", constant}, {"edge", edge}, {"reflect", reflect}, {"wrap", wrap}});
  const Tensor value =
      node.has_input(2) ? op::reshape(node.input(2), {}) : op::full({}, node.attribute<double>("value", 0), x.dtype());
  const auto may_be_negative = [](const Expr& count) { return count.as_int().value_or(-1) < 0; };
  if (mode == constant || std::ranges::none_of(pads, may_be_negative)) {
    return {op::pad(x, before, after, {mode, value})};
  }
  // What a negative count takes away must not be repeated, so the tensor is cropped first and padded then.
  const auto clamped = [](std::vector<Expr> counts, Expr (*limit)(const Operand&, const Operand&)) {
    for (Expr& count : counts) count = limit(count, 0);
    return counts;
  };
  const Tensor cropped = op::pad(x, clamped(before, min), clamped(after, min), {constant, value});
  return {op::pad(cropped, clamped(before, max), clamped(after, max), {mode})};
}

}  // namespace

Operators shape_operators() {
  Operators moving{
      {"Concat", {concat, {"axis"}}},
      {"Expand", {expand, {}, {1}}},
      {"Flatten", {flatten, {"axis"}}},
      {"Pad", {pad, {"mode", "pads", "value"}, {1, 3}}},
      {"Reshape", {reshape, {"allowzero"}, {1}}},
      {"Shape", {shape, {"start", "end"}}},
      {"Size", {[](const Node& node) { return Tensors{op::size(node.input(0))}; }}},
      {"Slice", {slice, {"axes", "ends", "starts"}, {1, 2, 3, 4}}},
      {"Split", {split, {"axis", "num_outputs", "split"}, {1}}},
      {"Squeeze", {squeeze, {"axes"}, {1}}},
      {"Tile", {tile, {}, {1}}},
      {"Transpose", {transpose, {"perm"}}},
      {"Unsqueeze", {unsqueeze, {"axes"}, {1}}},
  };
  Operators all{
      {"Constant", {literal, {"sparse_value", "value", "value_float", "value_floats", "value_int", "value_ints"}}},
      {"ConstantOfShape", {constant_of_shape, {"value"}, {0}}},
      {"Range", {range, {"stash_type"}, {0, 1, 2}}},
  };
  for (const auto& [name, moves] : moving) all.emplace(name, for_any_type(moves));
  return all;
}

}  // namespace taut::importer
