// The converters for training: losses, and the steps of optimizers.
#include <fmt/format.h>

#include "onnx/operators.h"

namespace taut::importer {
namespace {

// Minus the weighted log probability of each target's class, which runs along axis 1. An ignored target weighs nothing.
Tensor loss_of(const Node& node, const Tensor& log_probabilities) {
  if (!is_integer(node.input(1).dtype())) throw Error("its targets must be integers");
  const Tensor targets = to_type(node.input(1), DType::i64);
  const Tensor counts = node.has_attribute("ignore_index")
                            ? op::not_equal(targets, node.attribute<int64_t>("ignore_index"))
                            : op::full(targets.shape(), true, DType::boolean);
  const Tensor classes = op::where(counts, targets, 0);
  const Tensor picked = op::squeeze(op::gather_elements(log_probabilities, op::expand_dims(classes, {1}), 1), {1});
  const Tensor weights = node.has_input(2) ? op::where(counts, to_working_type(op::gather(node.input(2), classes)), 0)
                                           : op::cast(counts, picked.dtype());
  const Tensor losses = op::where(counts, op::negative(op::multiply(picked, weights)), 0);
  enum class Over : uint8_t { mean, sum, none };
  const auto over = choice<Over>(node, "reduction", {{"mean", Over::mean}, {"sum", Over::sum}, {"none", Over::none}});
  if (over == Over::none) return losses;
  const Tensor total = op::reduce_sum(losses);
  return over == Over::sum ? total : op::divide(total, op::reduce_sum(weights));
}

Tensors likelihood_loss(const Node& node) {
  return {to_type(loss_of(node, to_working_type(node.input(0))), node.input(0).dtype())};
}

Tensors cross_entropy_loss(const Node& node) {
  const Tensor logs = op::log_softmax(to_working_type(node.input(0)), 1);
  return {to_type(loss_of(node, logs), node.input(0).dtype()), to_type(logs, node.input(0).dtype())};
}

// What an optimizer knows of one element. The gradient includes that of the regularization.
struct Trained {
  Expr rate, steps, x, gradient;
  Tuple state;
};

// The inputs are the rate and the count of steps, then all the parameters, all their gradients, and all of each of
// their states. `step` gives the next parameter and the next states, and the outputs are grouped in the same way.
Operator optimizer(int states, Tuple (*step)(const Node&, const Trained&), std::vector<std::string> attributes) {
  const auto convert = [=](const Node& node) {
    const int count = (node.input_count() - 2) / (states + 2);
    if (count < 1 || node.input_count() != 2 + (count * (states + 2))) {
      throw Error(fmt::format("it must have 2 inputs, and {} for each parameter", states + 2));
    }
    Tensors results;
    for (int result = 0; result <= states; ++result) {
      const auto next = [&](const Tuple& v) {
        const Expr gradient = v[3] + (node.attribute<double>("norm_coefficient", 0) * v[2]);
        const DType type = v[2].dtype();
        return step(node, {cast(type, v[0]), cast(type, v[1]), v[2], gradient, {v.begin() + 4, v.end()}})[result];
      };
      for (int parameter = 0; parameter < count; ++parameter) {
        std::vector<op::Input> inputs{node.input(0), node.input(1)};
        for (int k = 2 + parameter; k < node.input_count(); k += count) inputs.emplace_back(node.input(k));
        results.push_back(op::elementwise("step", inputs, next));
      }
    }
    return results;
  };
  attributes.emplace_back("norm_coefficient");
  return {convert, attributes};
}

Tuple adagrad_step(const Node& node, const Trained& p) {
  const Expr rate = p.rate / (1 + (p.steps * node.attribute<double>("decay_factor", 0)));
  const Expr squares = p.state[0] + (p.gradient * p.gradient);
  return {p.x - (rate * p.gradient / (sqrt(squares) + node.attribute<double>("epsilon", 1e-6F))), squares};
}

Tuple adam_step(const Node& node, const Trained& p) {
  const auto alpha = node.attribute<double>("alpha", 0.9F);
  const auto beta = node.attribute<double>("beta", 0.999F);
  const Expr velocity = (alpha * p.state[0]) + ((1 - alpha) * p.gradient);
  const Expr squares = (beta * p.state[1]) + ((1 - beta) * p.gradient * p.gradient);
  const Expr rate = select(p.steps > 0, p.rate * sqrt(1 - pow(beta, p.steps)) / (1 - pow(alpha, p.steps)), p.rate);
  const Expr moved = p.x - (rate * velocity / (sqrt(squares) + node.attribute<double>("epsilon", 1e-6F)));
  return {(1 - node.attribute<double>("norm_coefficient_post", 0)) * moved, velocity, squares};
}

Tuple momentum_step(const Node& node, const Trained& p) {
  const auto alpha = node.attribute<double>("alpha");
  const Expr velocity =
      (alpha * p.state[0]) + select(p.steps > 0, node.attribute<double>("beta") * p.gradient, p.gradient);
  const bool looks_ahead = choice<bool>(node, "mode", {{"standard", false}, {"nesterov", true}});
  return {p.x - (p.rate * (looks_ahead ? p.gradient + (alpha * velocity) : velocity)), velocity};
}

}  // namespace

Operators training_operators() {
  return {
      {"NegativeLogLikelihoodLoss", {likelihood_loss, {"ignore_index", "reduction"}}},
      {"SoftmaxCrossEntropyLoss", {cross_entropy_loss, {"ignore_index", "reduction"}}},
      {"ai.onnx.preview.training.Adagrad", optimizer(1, adagrad_step, {"decay_factor", "epsilon"})},
      {"ai.onnx.preview.training.Adam", optimizer(2, adam_step, {"alpha", "beta", "epsilon", "norm_coefficient_post"})},
      {"ai.onnx.preview.training.Momentum", optimizer(1, momentum_step, {"alpha", "beta", "mode"})},
  };
}

}  // namespace taut::importer
