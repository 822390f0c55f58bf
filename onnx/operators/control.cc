// If, Loop and Scan. Each takes the first of these ways that works:
//
//   If            the branch that the sizes or the run choose    both branches and a select
//   Loop, Scan    a recurrence, inside the kernel                the host, for a Loop in a Session    written out
#include <fmt/format.h>
#include <taut/recur.h>

#include <algorithm>

#include "onnx/operators/loops.h"

namespace taut::importer {
namespace {

using detail::Assumes;

// Nothing interrupts a kernel, so a Session leaves longer loops to the host.
constexpr int64_t most_rounds_in_a_session = int64_t{1} << 20;
// Elsewhere a loop that only its condition ends is an Error after so many.
constexpr int64_t most_rounds = int64_t{1} << 32;

// Whether a kernel may compute what the model does not ask for. If that fails, a Session plans again without.
bool may_speculate(const Node& node) {
  detail::Planner* planner = node->conversion.planner;
  if (planner && planner->assumes() == Assumes::all) return false;
  if (planner) planner->speculate();
  return true;
}

template <class Convert>
std::optional<Values> unless_refused(const Convert& convert) {
  try {
    return convert();
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return {};
  }
}

Value either(const Tensor& condition, Value if_true, const Value& if_false) {
  const auto is_alike = [](const Tensor& a, const Tensor& b) {
    return a.dtype() == b.dtype() && std::ranges::equal(a.shape(), b.shape(), std::equal_to<Expr>());
  };
  if (!if_true.tensor.defined() || !if_false.tensor.defined() || !is_alike(if_true.tensor, if_false.tensor)) {
    throw Error("its branches give different shapes, and only a run can choose one; use a Session");
  }
  if_true.tensor = op::where(condition, if_true.tensor, if_false.tensor);
  return if_true;
}

Values branch(const Node& node) {
  const Tensor condition = op::reshape(op::cast(node.input(0), DType::boolean), {});
  const std::optional<Expr> known =
      node->conversion.can_decide() ? elements_of(node, condition)[0] : known_without_data(node, condition);
  if (const std::optional<bool> holds = known ? decided(node, *known) : std::nullopt) {
    return outputs_of(node, *holds ? "then_branch" : "else_branch", {});
  }
  Values results = outputs_of(node, "then_branch", {});
  const Values others = outputs_of(node, "else_branch", {});
  if (results.size() != others.size()) throw Error("its branches have different numbers of outputs");
  for (size_t k = 0; k < results.size(); ++k) results[k] = either(condition, results[k], others[k]);
  return results;
}

// A Loop or a Scan. Its results are the last states, and then what else the body gives, stacked along a new first axis.
struct Rounds {
  Values states;
  // Gives the next states and that rest.
  std::function<Values(const Tensor& round, const Values& states)> body;
  // Whether the first state is a condition that can end it.
  bool may_stop = false;
};

Tensors plain_tensors(const Values& values) {
  Tensors tensors;
  for (const Value& value : values) {
    if (!tensors.emplace_back(value.tensor).defined()) throw Error("only tensors can be stacked");
  }
  return tensors;
}

Values as_recurrence(const Node& node, const Expr& steps, const Rounds& loop) {
  const size_t state_count = loop.states.size();
  Values last;
  const auto body = [&](const Expr& t, const Tensors& present) {
    int& open = ++node->conversion.open_recurrences;
    const std::unique_ptr<int, decltype([](int* count) { --*count; })> while_open(&open);
    Values states = loop.states;
    for (size_t k = 0; k < state_count; ++k) states[k].tensor = present[k];
    last = loop.body(compute({}, [&] { return t; }, "round"), states);
    return plain_tensors(last);
  };
  RecurOptions options{.keep_rounds = true};
  if (loop.may_stop) options.until = [](const Tensors& states) { return !states[0](); };
  const Tensors results = recur(steps, plain_tensors(loop.states), body, options);

  // The rounds of the states are kept too, but nothing reads them.
  const bool is_cut_short = loop.may_stop && last.size() > state_count;
  std::vector<Tensor*> stacks;
  for (size_t k = 0; k < last.size(); ++k) {
    last[k].tensor = results[k < state_count ? k : state_count + k];
    if (k >= state_count) stacks.push_back(&last[k].tensor);
  }
  if (!is_cut_short) return last;
  const Expr rounds = size_from(node, results.back(), stacks);
  for (Tensor* stack : stacks) *stack = op::slice(*stack, {{0, 0, rounds}});
  return last;
}

Values written_out(const Node& node, int64_t count, const Rounds& loop,
                   std::span<const detail::OnnxDeclaration> stacked) {
  const auto goes_on = [&](const Value& condition) {
    return fixed(node, elements_of(node, condition.tensor).at(0), "its condition") != 0;
  };
  Values states = loop.states;
  std::vector<Tensors> stacks(stacked.size());
  for (int64_t t = 0; t < count && (!loop.may_stop || goes_on(states[0])); ++t) {
    const Values next = loop.body(op::full({}, t, DType::i64), states);
    std::copy_n(next.begin(), states.size(), states.begin());
    const Tensors rest = plain_tensors({next.begin() + std::ssize(states), next.end()});
    for (size_t k = 0; k < rest.size(); ++k) stacks[k].push_back(op::expand_dims(rest[k], {0}));
  }
  for (size_t k = 0; k < stacks.size(); ++k) {
    states.emplace_back(stacks[k].empty() ? constant(stack_of_none(stacked[k])) : op::concat(stacks[k]),
                        stacked[k].narrow);
  }
  return states;
}

// What a body declares of the outputs after its states.
std::span<const detail::OnnxDeclaration> stacked_outputs(const detail::OnnxGraph& body, size_t inputs, size_t states) {
  if (body.inputs.size() == inputs && body.outputs.size() >= states) return std::span(body.outputs).subspan(states);
  throw Error(fmt::format("its body has {} inputs and {} outputs, but needs {} and at least {}", body.inputs.size(),
                          body.outputs.size(), inputs, states));
}

Values without_first(Values values) {
  values.erase(values.begin());
  return values;
}

Tensor scalar_or(const Node& node, int k, const Expr& otherwise) {
  return node.has_input(k) ? op::cast(op::reshape(node.input(k), {}), otherwise.dtype())
                           : op::full({}, otherwise, otherwise.dtype());
}

// The body of a Loop node takes the round, the condition and the states, and gives the condition first.
Rounds rounds_of_loop(const Node& node) {
  Values states = values_from(node, 2);
  states.insert(states.begin(), scalar_or(node, 1, true));
  const auto body = [=](const Tensor& round, Values inputs) {
    const detail::OnnxGraph& graph = *graph_in(node, "body");
    inputs.insert(inputs.begin(), round);
    Values next = outputs_of_round(node->conversion, graph, captured_by(node, graph), round, inputs);
    next[0] = op::cast(op::reshape(plain_tensors({next[0]})[0], {}), DType::boolean);
    return next;
  };
  return {states, body, true};
}

// The same loop, for a condition that is true and stays so. Any other is an Error.
Rounds counted(const Node& node, const Rounds& loop) {
  const auto expect_true = [=](const Values& values) {
    const std::optional<Expr> condition = known_without_data(node, values[0].tensor);
    if (!condition || decided(node, *condition) != true) throw Error("its condition may end it");
    return without_first(values);
  };
  const auto body = [=](const Tensor& round, Values states) {
    states.insert(states.begin(), loop.states[0]);
    return expect_true(loop.body(round, states));
  };
  return {expect_true(loop.states), body};
}

// The same loop, which fails where `most_rounds` would end it.
Rounds watched(const Rounds& loop) {
  const auto body = [=](const Tensor& round, const Values& states) {
    Values next = loop.body(round, states);
    const Expr goes_on = next[0].tensor();
    next[0] = compute({}, [&] {
      return require(!goes_on || round() + 1 < most_rounds, goes_on, "it has not ended after {} rounds", {round() + 1});
    });
    return next;
  };
  return {loop.states, body, true};
}

std::optional<Values> loop_in_kernel(const Node& node, const Expr& limit, const Rounds& loop, bool stacks) {
  const bool has_host = node->conversion.can_decide();
  const bool is_long = decided(node, limit > (has_host ? most_rounds_in_a_session : most_rounds)) == true;
  // A stack is allocated for all the rounds that may run.
  if (is_long && (has_host || stacks)) return {};
  const Expr steps = is_long ? most_rounds : max(limit, 0);
  if (!is_long) {
    if (auto results = unless_refused([&] { return as_recurrence(node, steps, counted(node, loop)); })) return results;
  }
  if (has_host && stacks) return {};
  return unless_refused([&] { return without_first(as_recurrence(node, steps, is_long ? watched(loop) : loop)); });
}

Values loop(const Node& node) {
  const Tensor limit = scalar_or(node, 0, INT64_MAX);
  const Rounds rounds = rounds_of_loop(node);
  const auto stacked = stacked_outputs(*graph_in(node, "body"), rounds.states.size() + 1, rounds.states.size());
  const bool has_only_tensors =
      std::ranges::all_of(rounds.states, [](const Value& state) { return state.tensor.defined(); });
  if (has_only_tensors && may_speculate(node)) {
    if (auto results = loop_in_kernel(node, elements_of(node, limit)[0], rounds, !stacked.empty())) return *results;
  }
  if (node->conversion.can_decide()) return loop_on_host(node, limit, rounds.states);
  return without_first(
      written_out(node, fixed(node, elements_of(node, limit)[0], "its number of rounds"), rounds, stacked));
}

// One entry of a list that has one for each scanned input or output, and is all zeros by default.
int64_t entry_of(const Node& node, const std::string& list, size_t k) {
  const auto entries = node.attribute<Integers>(list, {});
  if (!entries.empty() && k >= entries.size()) throw Error(fmt::format("its {} are too few", list));
  return entries.empty() ? 0 : entries[k];
}

Tensor with_axis_moved(const Tensor& x, int from, int to) {
  Integers order = axes_between(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return from == to ? x : op::transpose(x, order);
}

Tensor reversed_if(int64_t direction, const Tensor& x) { return direction == 0 ? x : op::slice(x, {{.step = -1}}); }

// Element `position` of the first axis.
Tensor row_of(const Tensor& x, const Expr& position) {
  if (x.rank() == 0) throw Error("a scalar cannot be scanned");
  const auto element = [&](Tuple i) {
    i.insert(i.begin(), position);
    return x(i);
  };
  return compute(Tuple(x.shape().begin() + 1, x.shape().end()), element, "row");
}

Values scan_of(const Node& node, const Values& inputs) {
  const auto count = node.attribute<int64_t>("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs)) throw Error(fmt::format("it cannot scan {} of its inputs", count));
  const Values states(inputs.begin(), inputs.end() - count);
  Tensors scanned = plain_tensors({inputs.end() - count, inputs.end()});
  for (size_t k = 0; k < scanned.size(); ++k) {
    const int axis = counted_from_0(entry_of(node, "scan_input_axes", k), scanned[k].rank());
    const int64_t direction = entry_of(node, node.opset() < 9 ? "directions" : "scan_input_directions", k);
    scanned[k] = reversed_if(direction, with_axis_moved(scanned[k], axis, 0));
    if (decided(node, scanned[k].shape()[0] == scanned[0].shape()[0]) == false) {
      throw Error("its scanned axes differ in length");
    }
  }
  const detail::OnnxGraph& graph = *graph_in(node, "body");
  const auto stacked = stacked_outputs(graph, inputs.size(), states.size());
  const auto body = [&](const Tensor& round, Values present) {
    for (const Tensor& x : scanned) present.emplace_back(row_of(x, round()), inputs[present.size()].narrow);
    return outputs_of_round(node->conversion, graph, captured_by(node, graph), round, present);
  };
  const Expr steps = scanned[0].shape()[0];
  std::optional<Values> results;
  if (may_speculate(node)) results = unless_refused([&] { return as_recurrence(node, steps, {states, body}); });
  if (!results) results = written_out(node, fixed(node, steps, "its length"), {states, body}, stacked);
  for (size_t k = 0; k < stacked.size(); ++k) {
    Tensor& stack = (*results)[states.size() + k].tensor;
    const int axis = counted_from_0(entry_of(node, "scan_output_axes", k), stack.rank());
    stack = with_axis_moved(reversed_if(entry_of(node, "scan_output_directions", k), stack), 0, axis);
  }
  return *results;
}

// At opset 8 all inputs and outputs have a batch axis in front, and the first input is left for lengths.
Values scan_node(const Node& node) {
  if (node.opset() >= 9) return scan_of(node, values_from(node, 0));
  const Tensors batched = plain_tensors(values_from(node, 1));
  if (batched.empty() || batched[0].rank() == 0) throw Error("it has nothing to scan");
  const auto one_of_batch = [&](const Tensor& position, const Values& /*states*/) {
    Values rows;
    for (const Tensor& x : batched) rows.emplace_back(row_of(x, position()));
    return scan_of(node, rows);
  };
  return as_recurrence(node, batched[0].shape()[0], {{}, one_of_batch});
}

}  // namespace

Values outputs_of_round(detail::Conversion& conversion, const detail::OnnxGraph& body, detail::Scope captured,
                        const Tensor& round, const Values& inputs) {
  Tensor& stream = captured.at(detail::random_stream_name).tensor;
  stream = compute({}, [&] { return detail::mixed_stream(stream(), round()); }, "stream");
  return conversion.convert_graph(body, inputs, std::move(captured));
}

Array stack_of_none(const detail::OnnxDeclaration& output) {
  Integers shape{0};
  for (const Dimension& axis : output.shape.value_or(std::vector<Dimension>())) {
    shape.push_back(axis.extent.value_or(0));
  }
  return {shape, output.type.value_or(DType::f32)};
}

Operators control_operators() {
  return {
      {"If", {branch, {"else_branch", "then_branch"}}},
      {"Loop", {loop, {"body"}, {0}}},
      {"Scan",
       {scan_node,
        {"body", "directions", "num_scan_inputs", "scan_input_axes", "scan_input_directions", "scan_output_axes",
         "scan_output_directions"}}},
  };
}

}  // namespace taut::importer
