// The converters for RNN, GRU and LSTM. They differ only in their cell, which takes the states one step further:
//
//   projected = X * W^T + Wb                      for all steps at once
//   recur:  states = cell(projected(t), states)   where t runs backwards in the reverse direction
//
// A sequence that is shorter than the batch's keeps its states through the steps that it lacks.
#include <fmt/format.h>
#include <taut/recur.h>

#include <algorithm>
#include <cctype>

#include "onnx/operators.h"

namespace taut::importer {
namespace {

using GateFunction = std::function<Expr(const Expr&)>;

struct GateFormula {
  Expr (*apply)(const Expr& x, double alpha, double beta);
  std::optional<double> alpha = {}, beta = {};  // The defaults of the parameters that it takes.
};

GateFormula gate_formula(std::string name) {
  using E = const Expr&;
  const std::map<std::string, GateFormula> formulas{
      {"affine", {[](E x, double a, double b) { return (a * x) + b; }, 1, 0}},
      {"elu", {[](E x, double a, double) { return select(x >= 0, x, a * (exp(x) - 1)); }, 1}},
      {"hardsigmoid", {[](E x, double a, double b) { return clamp((a * x) + b, 0, 1); }, 0.2, 0.5}},
      {"leakyrelu", {[](E x, double a, double) { return select(x >= 0, x, a * x); }, 0.01}},
      {"relu", {[](E x, double, double) { return max(x, 0); }}},
      {"scaledtanh", {[](E x, double a, double b) { return a * tanh(b * x); }, 1, 1}},
      {"sigmoid", {[](E x, double, double) { return sigmoid(x); }}},
      {"softplus", {[](E x, double, double) { return max(x, 0) + log(1 + exp(-abs(x))); }}},
      {"softsign", {[](E x, double, double) { return x / (1 + abs(x)); }}},
      {"tanh", {[](E x, double, double) { return tanh(x); }}},
      {"thresholdedrelu", {[](E x, double a, double) { return select(x >= a, x, 0); }, 1}},
  };
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (!formulas.contains(name)) throw detail::UnsupportedOnnx("the activation \"" + name + "\" is not supported");
  return formulas.at(name);
}

// Those of all directions. Each takes the next alpha and the next beta, if it has a use for one.
std::vector<GateFunction> gate_functions(const Node& node, const std::vector<std::string>& defaults, int directions) {
  std::vector<std::string> names = node.attribute<std::vector<std::string>>("activations", {});
  if (names.empty()) {
    for (int d = 0; d < directions; ++d) names.insert(names.end(), defaults.begin(), defaults.end());
  }
  if (names.size() < defaults.size() * directions) {
    throw Error(fmt::format("it has {} activations, and needs {}", names.size(), defaults.size() * directions));
  }
  auto alphas = node.attribute<std::vector<double>>("activation_alpha", {});
  auto betas = node.attribute<std::vector<double>>("activation_beta", {});
  const auto take = [](std::vector<double>& given, std::optional<double> otherwise) {
    if (!otherwise || given.empty()) return otherwise.value_or(0);
    const double first = given.front();
    given.erase(given.begin());
    return first;
  };
  std::vector<GateFunction> functions;
  for (const std::string& name : names) {
    const GateFormula formula = gate_formula(name);
    functions.emplace_back([formula, alpha = take(alphas, formula.alpha),
                            beta = take(betas, formula.beta)](const Expr& x) { return formula.apply(x, alpha, beta); });
  }
  return functions;
}

// One step in one direction. Gates are counted as the weights list them, and `i` is an index into a state.
struct RecurrentStep {
  Node node;
  Tensors state;  // Each is (batch, hidden).
  Tensor projected, recurrence, bias, peepholes;
  std::span<const GateFunction> functions;
  int direction;
  Expr time;

  Expr hidden() const { return state[0].shape()[1]; }
  Expr column(int gate, const Tuple& i) const { return (gate * hidden()) + i[1]; }

  // h * R^T + Rb for some of the gates, as a function of a gate and an index.
  auto mixed(const Tensor& h, int first, int count) const {
    const Tensor weights = compute({hidden(), count * hidden()}, [&](const Expr& k, const Expr& j) {
      return recurrence(direction, (first * hidden()) + j, k);
    });
    return [*this, first, product = op::matmul(h, weights)](int gate, const Tuple& i) {
      const Expr value = product(i[0], column(gate - first, i));
      return bias.defined() ? value + bias(direction, recurrence.shape()[1] + column(gate, i)) : value;
    };
  }
  Expr input(int gate, const Tuple& i) const {
    const Expr value = projected(time, i[0], column(gate, i));
    return bias.defined() ? value + bias(direction, column(gate, i)) : value;
  }
  Expr activated(int function, const Expr& x) const {
    if (!node.has_attribute("clip")) return functions[function](x);
    return functions[function](clamp(x, -node.attribute<double>("clip"), node.attribute<double>("clip")));
  }
  Tensor each(const std::function<Expr(const Tuple&)>& element) const { return compute(state[0].shape(), element); }
};

Tensors rnn_cell(const RecurrentStep& step) {
  const auto mixed = step.mixed(step.state[0], 0, 1);
  return {step.each([&](const Tuple& i) { return step.activated(0, step.input(0, i) + mixed(0, i)); })};
}

Tensors gru_cell(const RecurrentStep& step) {
  enum : uint8_t { update, reset, fresh };
  const Tensor h = step.state[0];
  const bool resets_last = flag(step.node, "linear_before_reset");
  const auto mixed = step.mixed(h, 0, resets_last ? 3 : 2);
  const auto gate = [&](int k, const Tuple& i) { return step.activated(0, step.input(k, i) + mixed(k, i)); };
  const auto mixed_again =
      resets_last ? mixed : step.mixed(step.each([&](const Tuple& i) { return gate(reset, i) * h(i); }), fresh, 1);
  return {step.each([&](const Tuple& i) {
    const Expr recalled = resets_last ? gate(reset, i) * mixed(fresh, i) : mixed_again(fresh, i);
    return ((1 - gate(update, i)) * step.activated(1, step.input(fresh, i) + recalled)) + (gate(update, i) * h(i));
  })};
}

Tensors lstm_cell(const RecurrentStep& step) {
  enum : uint8_t { input, output, forget, fresh };
  const auto mixed = step.mixed(step.state[0], 0, 4);
  const auto gate = [&](int k, const Tensor& cell, const Tuple& i) {
    const Expr total = step.input(k, i) + mixed(k, i);
    if (k == fresh) return step.activated(1, total);
    if (!step.peepholes.defined()) return step.activated(0, total);
    return step.activated(0, total + (step.peepholes(step.direction, step.column(k, i)) * cell(i)));
  };
  const Tensor before = step.state[1];
  const Tensor cell = step.each([&](const Tuple& i) {
    const Expr kept = flag(step.node, "input_forget") ? 1 - gate(input, before, i) : gate(forget, before, i);
    return (kept * before(i)) + (gate(input, before, i) * gate(fresh, before, i));
  });
  return {step.each([&](const Tuple& i) { return gate(output, cell, i) * step.functions[2](cell(i)); }), cell};
}

struct RecurrentKind {
  Tensors (*cell)(const RecurrentStep&);
  int gates, states;
  std::vector<std::string> activations;
};

// Input k in the type to compute in, or null if it is left out. Extents that are known must be the expected ones.
Tensor recurrent_input(const Node& node, int k, const Tuple& shape, DType type) {
  if (k > 2 && !node.has_input(k)) return {};
  const Tensor given = node.input(k);
  const auto agree = [](const Expr& a, const Expr& b) { return !a.as_int() || !b.as_int() || a.same_as(b); };
  if (!std::ranges::equal(given.shape(), shape, agree)) {
    throw Error(fmt::format("its input {} does not fit its input 0, its direction and its hidden size", k));
  }
  const Tensor shaped = std::ranges::equal(given.shape(), shape, &Expr::same_as) ? given : op::reshape(given, shape);
  return given.dtype() == type ? shaped : op::cast(shaped, type);
}

Tensors recurrent_layer(const Node& node, const RecurrentKind& kind) {
  if (node.input(0).rank() != 3 || node.input(2).rank() != 3) throw Error("its inputs 0 and 2 must have three axes");
  const DType result_type = node.input(0).dtype();
  if (!is_float(result_type)) throw Error("its input 0 must hold floats");
  const DType type = result_type == DType::f64 ? DType::f64 : DType::f32;
  const auto is_reversed = choice<std::vector<bool>>(
      node, "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  const int directions = static_cast<int>(is_reversed.size());
  const bool is_batch_first = flag(node, "layout");
  const auto swapped = [&](const Tensor& t) { return is_batch_first && t.defined() ? op::transpose(t, {1, 0, 2}) : t; };

  const Tensor x = swapped(recurrent_input(node, 0, node.input(0).shape(), type));
  const auto& [steps, batch, width] = std::tie(x.shape()[0], x.shape()[1], x.shape()[2]);
  const Expr hidden = node.has_attribute("hidden_size") ? cast(DType::i64, node.attribute<int64_t>("hidden_size"))
                                                        : node.input(2).shape()[2];
  const Expr ways = cast(DType::i64, directions);
  const Tensor weights = recurrent_input(node, 1, {ways, kind.gates * hidden, width}, type);
  const Tensor recurrence = recurrent_input(node, 2, {ways, kind.gates * hidden, hidden}, type);
  const Tensor bias = recurrent_input(node, 3, {ways, 2 * kind.gates * hidden}, type);
  const Tensor lengths = recurrent_input(node, 4, {batch}, DType::i64);
  const Tensor peepholes = kind.states == 2 ? recurrent_input(node, 7, {ways, 3 * hidden}, type) : Tensor();
  const std::vector<GateFunction> functions = gate_functions(node, kind.activations, directions);
  const auto is_within = [&](const Expr& time, const Expr& b) -> Expr {
    if (!lengths.defined()) return true;
    const Expr is_valid = lengths(b) >= 0 && lengths(b) <= steps;
    return time <
           require(is_valid, lengths(b), "a sequence has length {}, but there are {} steps", {lengths(b), steps});
  };

  std::vector<Tensors> parts(1 + kind.states);  // For each output, one for each direction.
  for (int d = 0; d < directions; ++d) {
    const auto time_of = [&](const Expr& round) { return is_reversed[d] ? steps - 1 - round : round; };
    const Tensor projected = op::matmul(
        x, compute({width, kind.gates * hidden}, [&](const Expr& k, const Expr& j) { return weights(d, j, k); }));
    Tensors initial;
    for (int k = 0; k < kind.states; ++k) {
      const Tuple shape = is_batch_first ? Tuple{batch, ways, hidden} : Tuple{ways, batch, hidden};
      const Tensor given = swapped(recurrent_input(node, 5 + k, shape, type));
      initial.push_back(compute({batch, hidden}, [&](const Expr& b, const Expr& j) {
        return given.defined() ? given(d, b, j) : cast(type, 0);
      }));
    }
    const auto round = [&](const Expr& t, const Tensors& state) {
      const auto own = std::span(functions).subspan(d * kind.activations.size());
      const RecurrentStep step{node, state, projected, recurrence, bias, peepholes, own, d, time_of(t)};
      Tensors next = kind.cell(step);
      for (int k = 0; lengths.defined() && k < kind.states; ++k) {
        next[k] =
            step.each([&](const Tuple& i) { return select(is_within(step.time, i[0]), next[k](i), state[k](i)); });
      }
      return next;
    };
    const Tensors results = recur(steps, initial, round, {.keep_rounds = true});
    parts[0].push_back(compute({steps, 1, batch, hidden}, [&](const Tuple& i) {
      return cast(result_type, select(is_within(i[0], i[2]), results[kind.states](time_of(i[0]), i[2], i[3]), 0));
    }));
    for (int k = 0; k < kind.states; ++k) {
      parts[1 + k].push_back(compute({1, batch, hidden}, [&](const Tuple& i) {
        return cast(result_type, select(is_within(0, i[1]), results[k](i[1], i[2]), 0));
      }));
    }
  }
  const Tensor y = op::concat(parts[0], 1);
  Tensors outputs{is_batch_first ? op::transpose(y, {2, 0, 1, 3}) : y};
  for (int k = 0; k < kind.states; ++k) outputs.push_back(swapped(op::concat(parts[1 + k], 0)));
  return outputs;
}

Operator recurrent_operator(const RecurrentKind& kind, std::vector<std::string> attributes) {
  attributes.insert(attributes.end(), {"activation_alpha", "activation_beta", "activations", "clip", "direction",
                                       "hidden_size", "layout", "output_sequence"});
  return {[kind](const Node& node) { return recurrent_layer(node, kind); }, attributes};
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", recurrent_operator({gru_cell, 3, 1, {"Sigmoid", "Tanh"}}, {"linear_before_reset"})},
      {"LSTM", recurrent_operator({lstm_cell, 4, 2, {"Sigmoid", "Tanh", "Tanh"}}, {"input_forget"})},
      {"RNN", recurrent_operator({rnn_cell, 1, 1, {"Tanh"}}, {})},
  };
}

}  // namespace taut::importer
