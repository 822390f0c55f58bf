// A Loop as one step of a plan. The body has a Runner of its own, which takes the round, the states and then all that
// the body captures but for constants.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "graph/cut.h"
#include "onnx/operators/loops.h"
#include "onnx/runner.h"
#include "runtime/interruption.h"

namespace taut::importer {
namespace {

using namespace detail;

// Whether all that the body does with a state is to insert one element at its end. It then need not see the others, and
// one plan serves every round.
bool only_appends_to(const OnnxGraph& body, size_t state) {
  const std::string& before = body.inputs[state + 1].name;
  const std::string& after = body.outputs[state].name;
  const auto uses_of = [&](const std::string& name) {
    int64_t count = std::ranges::count(body.outputs, name, &OnnxDeclaration::name);
    for (const OnnxNode& node : body.nodes) count += std::ranges::count(node.reads(), name);
    return count;
  };
  const auto appends = [&](const OnnxNode& node) {
    return node.op == "SequenceInsert" && node.reads().size() == 2 && node.inputs[0] == before &&
           node.outputs == std::vector{after};
  };
  return std::ranges::any_of(body.nodes, appends) && uses_of(before) == 1 && uses_of(after) == 1;
}

Array stack_of(const std::vector<Array>& rounds, const OnnxDeclaration& output) {
  if (rounds.empty()) return stack_of_none(output);
  Integers shape = rounds[0].shape();
  shape.insert(shape.begin(), std::ssize(rounds));
  const Array stack(shape, rounds[0].dtype());
  const size_t bytes = rounds[0].size() * byte_size(stack.dtype());
  for (size_t t = 0; t < rounds.size(); ++t) {
    if (rounds[t].shape() != rounds[0].shape() || rounds[t].dtype() != stack.dtype()) {
      throw Error(fmt::format("\"{}\" is stacked, but changes its shape or type in round {}", output.name, t));
    }
    if (bytes > 0) std::memcpy(static_cast<char*>(stack.data()) + (t * bytes), rounds[t].data(), bytes);
  }
  return stack;
}

const Array& tensor_in(const Data& data, const OnnxDeclaration& output) {
  if (const auto* array = std::get_if<Array>(&data)) return *array;
  throw Error(fmt::format("its body must give a tensor as \"{}\"", output.name));
}

bool is_true_in(const Data& data, const OnnxDeclaration& output) {
  const Array& condition = tensor_in(data, output);
  if (condition.dtype() != DType::boolean || condition.size() != 1) throw Error("its condition is not one boolean");
  return condition.values<const uint8_t>()[0] != 0;
}

struct HostLoop {
  // From the limit, the states and what is captured, to the states without the condition, and the stacks.
  std::vector<Data> run(std::vector<Data> values) const try {
    const int64_t limit = std::get<Array>(values[0]).values<const int64_t>()[0];
    const std::span<Data> states = std::span(values).subspan(1, is_appended_to.size());
    // For each output of the body, the elements of its sequence or its stack so far.
    std::vector<std::vector<Array>> gathered(body->outputs.size());
    for (size_t k = 0; k < states.size(); ++k) {
      if (is_appended_to[k]) gathered[k] = arrays_in(std::exchange(states[k], std::vector<Array>()));
    }
    for (int64_t t = 0; t < limit && is_true_in(states[0], body->outputs[0]); ++t) {
      stop_if_interrupted();
      const Array round({}, DType::i64);
      round.values<int64_t>()[0] = t;
      values[0] = round;
      const std::vector<Data> next = runner->run(values);
      for (size_t k = 0; k < next.size(); ++k) {
        if (k >= states.size()) {
          gathered[k].push_back(tensor_in(next[k], body->outputs[k]));
        } else if (is_appended_to[k]) {
          gathered[k].push_back(arrays_in(next[k]).at(0));
        } else {
          states[k] = next[k];
        }
      }
    }
    std::vector<Data> results;
    for (size_t k = 1; k < states.size(); ++k) results.push_back(is_appended_to[k] ? gathered[k] : states[k]);
    for (size_t k = states.size(); k < gathered.size(); ++k) {
      results.emplace_back(stack_of(gathered[k], body->outputs[k]));
    }
    return results;
  } catch (const Error& error) {
    throw Error(place, fault_in("", error).text);
  }

  std::shared_ptr<const OnnxGraph> body;
  std::shared_ptr<Runner> runner;
  std::vector<bool> is_appended_to;  // For each state.
  Location place;
};

// Which extents of a result may differ in the next run, and so become sizes. The plan holds while the others stay.
OnnxValue placeholders_for_result(const Data& result, const std::vector<Array>& before, bool is_stack,
                                  const RunState& run) {
  std::vector<Array> others = arrays_in(result);
  others.insert(others.end(), before.begin(), before.end());
  return placeholders_like(result, [&](size_t /*element*/, const Array& array) {
    Shape shape(array.shape());
    for (size_t d = 0; d < array.shape().size(); ++d) {
      const int64_t extent = array.shape()[d];
      const auto differs = [&](const Array& other) { return other.shape().size() <= d || other.shape()[d] != extent; };
      const bool is_a_size = extent > 1 && std::ranges::count(run.sizes, extent, &SizeValues::value_type::second) > 0;
      if ((is_stack && d == 0) || is_a_size || std::ranges::any_of(others, differs)) {
        shape.extents[d] = size_var("looped");
      }
    }
    return placeholder(shape, array.dtype(), "looped");
  });
}

bool is_known_ahead(const Value& value) {
  const KernelNeeds needs = needs_of(value.tensors());
  return needs.placeholders.empty() && needs.sizes.empty();
}

}  // namespace

Values loop_on_host(const Node& node, const Tensor& limit, const Values& states) {
  Planner& planner = *node->conversion.planner;
  HostLoop loop{graph_in(node, "body"), nullptr, {}, Location::named(node->node.label)};
  const OnnxGraph& body = *loop.body;
  Values given{limit};
  std::vector<OnnxDeclaration> inputs{{"round"}};
  for (const Value& state : states) {
    loop.is_appended_to.push_back(state.sequence && only_appends_to(body, given.size() - 1));
    inputs.push_back({.name = body.inputs[given.size()].name, .narrow = state.narrow});
    given.push_back(state);
  }
  const Scope captured = captured_by(node, body);
  Scope constants;
  for (const auto& [name, value] : captured) {
    if (is_known_ahead(value)) {
      constants.emplace(name, value);
      continue;
    }
    inputs.push_back({.name = name, .narrow = value.narrow});
    given.push_back(value);
  }
  const auto convert = [graph = loop.body, constants, inputs](Conversion& conversion, const Values& values) {
    Scope scope = constants;
    for (size_t k = graph->inputs.size(); k < values.size(); ++k) scope.emplace(inputs[k].name, values[k]);
    return outputs_of_round(conversion, *graph, scope, values[0].tensor,
                            {values.begin(), values.begin() + std::ssize(graph->inputs)});
  };
  loop.runner = std::make_shared<Runner>(node->conversion.catalog, inputs, convert, Runner::Options{planner.options()});

  const Values stored = planner.store(given, node->conversion.live());
  const std::vector<Data> arguments = planner.run()->data_of(stored);
  std::vector<Data> first_results;
  try {
    first_results = loop.run(arguments);
  } catch (const Error& error) {
    throw FailedRun(error);
  }
  Values results;
  for (size_t k = 1; k < body.outputs.size(); ++k) {
    const bool is_stack = k >= states.size();
    const std::vector<Array> before = is_stack ? std::vector<Array>() : arrays_in(arguments[k + 1]);
    results.push_back(placeholders_for_result(first_results[k - 1], before, is_stack, *planner.run()));
    results.back().narrow = is_stack ? body.outputs[k].narrow : states[k].narrow;
  }
  planner.add_done({[=](RunState& run) { return run.bind(results, loop.run(run.data_of(stored))); }}, results,
                   first_results);
  return results;
}

}  // namespace taut::importer
