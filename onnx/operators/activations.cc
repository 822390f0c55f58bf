// The converters for activation functions, and for the gated forms that multiply by one.
#include "onnx/operators/activations.h"

#include <algorithm>
#include <numbers>

namespace taut::importer {
namespace {

// A function of one element and of up to two attributes, which come with their defaults. x has its working type.
struct Activation {
  Tensor (*function)(const Tensor& x, double first, double second);
  std::vector<std::pair<std::string, float>> parameters = {};
};

template <Expr (*formula)(const Expr& x, double first, double second)>
Tensor by_formula(const Tensor& x, double first, double second) {
  return op::elementwise("activation", {x}, [&](const Tuple& v) { return formula(v[0], first, second); });
}

template <Tensor (*function)(const Tensor&, Location)>
Tensor by_operator(const Tensor& x, double /*first*/, double /*second*/) {
  return function(x, nowhere);
}

Expr hard_sigmoid_of(const Expr& x, double alpha, double beta) { return clamp((alpha * x) + beta, 0, 1); }
Expr hard_swish_of(const Expr& x, double /*first*/, double /*second*/) { return x * hard_sigmoid_of(x, 1.0 / 6, 0.5); }
Expr softsign_of(const Expr& x, double /*first*/, double /*second*/) { return x / (1 + abs(x)); }
Expr swish_of(const Expr& x, double alpha, double /*second*/) { return x * sigmoid(alpha == 1 ? x : alpha * x); }
Expr thresholded_of(const Expr& x, double alpha, double /*second*/) { return select(x > alpha, x, 0); }

Expr shrunk_of(const Expr& x, double bias, double lambda) {
  return select(x < -lambda, x + bias, select(x > lambda, x - bias, 0));
}

// (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel for a negative u.
Expr tanh_gelu_of(const Expr& x, double /*first*/, double /*second*/) {
  constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(x * (slope + (slope * 0.044715 * x * x)));
}

Tensor leaky(const Tensor& x, double alpha, double /*second*/) { return op::leaky_relu(x, alpha); }

// gamma * x where x is positive, and gamma * alpha * (exp(exponent) - 1) elsewhere.
Tensor exponential_unit(const Tensor& x, const Tensor& exponent, double alpha, double gamma) {
  const auto unit = [&](const Tuple& v) { return select(v[0] > 0, gamma * v[0], gamma * alpha * v[1]); };
  return op::elementwise("activation", {x, op::expm1(exponent)}, unit);
}

Tensor elu(const Tensor& x, double alpha, double /*second*/) { return exponential_unit(x, x, alpha, 1); }
Tensor selu(const Tensor& x, double alpha, double gamma) { return exponential_unit(x, x, alpha, gamma); }
Tensor celu(const Tensor& x, double alpha, double /*second*/) {
  return exponential_unit(x, op::divide(x, alpha), alpha, 1);
}

// log(1 + exp(x)), in a form that neither overflows nor loses a small result.
Tensor softplus(const Tensor& x, double /*first*/, double /*second*/) {
  return op::add(op::relu(x), op::log1p(op::exp(op::negative(op::abs(x)))));
}

// x * tanh(softplus(x)) is x * n / (n + 2), where n = e^x (e^x + 2). Above 30 that quotient is 1.
Expr mish_of(const Expr& x, double /*first*/, double /*second*/) {
  const Expr power = exp(min(x, 30));
  const Expr n = power * (power + 2);
  return x * (n / (n + 2));
}

const std::map<std::string, Activation>& activation_table() {
  static const std::map<std::string, Activation> table{
      {"Celu", {celu, {{"alpha", 1}}}},
      {"Elu", {elu, {{"alpha", 1}}}},
      {"HardSigmoid", {by_formula<hard_sigmoid_of>, {{"alpha", 0.2}, {"beta", 0.5}}}},
      {"HardSwish", {by_formula<hard_swish_of>}},
      {"LeakyRelu", {leaky, {{"alpha", 0.01}}}},
      {"Mish", {by_formula<mish_of>}},
      {"Relu", {by_operator<op::relu>}},
      {"Selu", {selu, {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}}}},
      {"Shrink", {by_formula<shrunk_of>, {{"bias", 0}, {"lambd", 0.5}}}},
      {"Sigmoid", {by_operator<op::sigmoid>}},
      {"Softplus", {softplus}},
      {"Softsign", {by_formula<softsign_of>}},
      {"Swish", {by_formula<swish_of>, {{"alpha", 1}}}},
      {"Tanh", {by_operator<op::tanh>}},
      {"ThresholdedRelu", {by_formula<thresholded_of>, {{"alpha", 1}}}},
      {"com.microsoft.Gelu", {by_operator<op::gelu>}},
      {"com.microsoft.QuickGelu", {by_formula<swish_of>, {{"alpha", 1.702}}}},
  };
  return table;
}

// The converter for a row of that table.
Operator activation(const std::string& name) {
  std::vector<std::string> attributes;
  for (const auto& [attribute, otherwise] : activation_table().at(name).parameters) attributes.push_back(attribute);
  const auto convert = [=](const Node& node) {
    const auto parameter = [&](size_t k) -> std::optional<double> {
      if (k >= attributes.size() || !node.has_attribute(attributes[k])) return {};
      return node.attribute<double>(attributes[k]);
    };
    return Tensors{activated(name, node.input(0), parameter(0), parameter(1))};
  };
  return {convert, attributes};
}

// Before opset 7 a vector of slopes has one for each channel.
Tensors parametric_relu(const Node& node) {
  const Tensor x = node.input(0);
  const Tensor slope = node.input(1);
  const bool is_per_channel = node.opset() < 7 && slope.rank() == 1;
  return {op::leaky_relu(x, op::broadcast_to(is_per_channel ? aligned(slope, x, 1) : slope, x.shape()))};
}

// Input 0 plus the input that may follow it, in the working type.
Tensor with_bias(const Node& node) {
  const Tensor x = to_working_type(node.input(0));
  return node.has_input(1) ? op::add(x, to_working_type(node.input(1))) : x;
}

Tensor chosen_gelu(const Node& node, const Tensor& x) {
  const bool uses_tanh = choice<bool>(node, "approximate", {{"none", false}, {"tanh", true}});
  return uses_tanh ? by_formula<tanh_gelu_of>(x, 0, 0) : op::gelu(x);
}

// `function` of the node, which works in the working type, in the type of input 0.
Operator rounded_once(Tensor (*function)(const Node&), std::vector<std::string> attributes = {}) {
  return {[=](const Node& node) { return Tensors{to_type(function(node), node.input(0).dtype())}; },
          std::move(attributes)};
}

Tensor plain_gelu(const Node& node) { return chosen_gelu(node, to_working_type(node.input(0))); }
Tensor bias_gelu(const Node& node) { return op::gelu(with_bias(node)); }
Tensor fast_gelu(const Node& node) { return by_formula<tanh_gelu_of>(with_bias(node), 0, 0); }

// The gate times input 1, which does not broadcast.
Tensor gated_by(const Tensor& gate, const Node& node) {
  const Tensor value = to_working_type(node.input(1));
  const auto may_be_equal = [](const Expr& a, const Expr& b) { return !a.as_int() || !b.as_int() || a.same_as(b); };
  if (!std::ranges::equal(gate.shape(), value.shape(), may_be_equal)) throw Error("its inputs differ in shape");
  return op::multiply(gate, value);
}

Tensor gelu_gated(const Node& node) { return gated_by(plain_gelu(node), node); }
Tensor swish_gated(const Node& node) {
  return gated_by(activated("Swish", to_working_type(node.input(0)), node.attribute<double>("alpha", 1)), node);
}

// The second half of the last axis is the gate of the first.
Tensor bias_split_gelu(const Node& node) {
  const Tensor both = with_bias(node);
  const Expr half = both.shape()[counted_from_0(-1, both.rank())] / 2;
  const Tensors halves = op::split(both, {half, half}, -1);
  return op::multiply(halves[0], op::gelu(halves[1]));
}

}  // namespace

Tensor activated(const std::string& name, const Tensor& x, std::optional<double> first, std::optional<double> second) {
  const auto found = activation_table().find(name);
  if (found == activation_table().end()) {
    throw detail::UnsupportedOnnx("the activation \"" + name + "\" is not supported");
  }
  const auto& [function, parameters] = found->second;
  const auto otherwise = [&](size_t k) { return k < parameters.size() ? parameters[k].second : 0; };
  // Of those that take integers, Relu is exact and Shrink has floats for attributes.
  const Tensor wide = is_integer(x.dtype()) && name == "Shrink" ? op::cast(x, DType::f64) : to_working_type(x);
  return to_type(function(wide, first.value_or(otherwise(0)), second.value_or(otherwise(1))), x.dtype());
}

Operators activation_operators() {
  Operators table{
      {"GeGLU", rounded_once(gelu_gated, {"approximate"})},
      {"Gelu", rounded_once(plain_gelu, {"approximate"})},
      {"PRelu", {parametric_relu}},
      {"SwiGLU", rounded_once(swish_gated, {"alpha"})},
      {"com.microsoft.BiasGelu", rounded_once(bias_gelu)},
      {"com.microsoft.BiasSplitGelu", rounded_once(bias_split_gelu)},
      {"com.microsoft.FastGelu", rounded_once(fast_gelu)},
  };
  for (const auto& [name, row] : activation_table()) table[name] = activation(name);
  return table;
}

}  // namespace taut::importer
