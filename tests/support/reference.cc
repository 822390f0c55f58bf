#include "tests/support/reference.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/exhaustive.h"
#include "te/tensor/definition.h"
#include "tests/support/arrays.h"
#include "tests/support/dependencies.h"
#include "tests/support/interpreter.h"
#include "tests/support/stand_ins.h"

namespace taut::test {
namespace {

using detail::Definition;
using detail::Formula;
using detail::Node;
using detail::Op;
using DefinitionRef = std::shared_ptr<const Definition>;

const Node* first_fault(std::span<const Scalar* const> values) {
  const auto failed = std::ranges::find_if(values, [](const Scalar* value) { return value->fault != nullptr; });
  return failed == values.end() ? nullptr : (*failed)->fault;
}

std::string describe(const Node& fault) {
  if (fault.op == Op::read) return "a read leaves " + fault.symbol->name;
  return fault.op == Op::check ? fault.symbol->name : "a scatter writes outside its tensor";
}

// Some variables of an environment, to be set together.
class Variables {
 public:
  template <class Variable>
  Variables(const std::vector<Variable>& variables, Environment& environment) {
    for (const Expr& variable : variables) places_.push_back(&environment.variables[variable]);
  }

  void assign(std::span<const Scalar* const> values) {
    copies_.clear();
    for (const Scalar* value : values) copies_.push_back(*value);
    for (size_t k = 0; k < places_.size(); ++k) *places_[k] = copies_[k];
  }

  // Calls visit(position) with the variables at each point of the shape, in row-major order.
  template <class Visit>
  void for_each_point(const Array& shaped, Visit visit) {
    for (Scalar* index : places_) *index = {};
    for (int64_t position = 0; position < shaped.size(); ++position) {
      visit(position);
      for (size_t d = places_.size(); d-- > 0;) {
        if (++places_[d]->integer != shaped.shape()[d]) break;
        places_[d]->integer = 0;
      }
    }
  }

 private:
  std::vector<Scalar*> places_;
  std::vector<Scalar> copies_;
};

// The points of a formula's ranges at which its `where` holds.
class Domain {
 public:
  Domain(const Formula& formula, Environment& environment) : where_({formula.where()}, environment) {
    for (const detail::ReduceRange& range : formula.ranges()) {
      indices_.push_back(&environment.variables[range.axis]);
      ends_.emplace_back(std::vector{range.begin, range.end}, environment);
    }
  }

  // Visits them in order. Stops at the first fault, its own or one that `visit` returns, and gives it.
  template <class Visit>
  const Node* for_each_point(const Visit& visit, size_t depth = 0) {
    if (depth == indices_.size()) {
      const Scalar& holds = *where_.run()[0];
      return holds.fault || holds.integer == 0 ? holds.fault : visit();
    }
    const auto ends = ends_[depth].run();
    if (const Node* fault = first_fault(ends)) return fault;
    for (int64_t k = ends[0]->integer, end = ends[1]->integer; k < end; ++k) {
      *indices_[depth] = {.integer = k};
      if (const Node* fault = for_each_point(visit, depth + 1)) return fault;
    }
    return nullptr;
  }

 private:
  Interpreter where_;
  std::vector<Scalar*> indices_;
  std::deque<Interpreter> ends_;
};

// One step of a reducer. Gives the first fault that it meets.
const Node* take_value(Interpreter& values, Variables& incoming, Interpreter& combine, Variables& state) {
  const auto taken = values.run();
  if (const Node* fault = first_fault(taken)) return fault;
  incoming.assign(taken);
  const auto next = combine.run();
  const Node* fault = first_fault(next);
  state.assign(next);
  return fault;
}

// Fills a table for each tensor, producers first and whole, whether or not all of it is read.
class Evaluator {
 public:
  Evaluator(const std::vector<Tensor>& tensors, const Given& given) : graph_(dependencies_of(tensors)), given_(given) {
    // Later lines win: a size is what the test says, or else the extent of an array given, or else a prime.
    constexpr std::array<int64_t, 4> primes{37, 11, 19, 7};
    for (size_t k = 0; k < graph_.sizes.size(); ++k) set_size(graph_.sizes[k], primes[k % primes.size()]);
    for (const auto& [tensor, array] : given.inputs) {
      for (int d = 0; d < tensor.rank(); ++d) set_size(tensor.shape()[d], array.shape().at(d));
    }
    for (const auto& [size, value] : given.sizes) set_size(size, value);
  }

  std::vector<int64_t> shape_of(const Tensor& tensor) {
    std::vector<int64_t> shape;
    for (const Expr& extent : tensor.shape()) shape.push_back(value_of(extent, environment_).integer);
    return shape;
  }

  Array data_of(const Tensor& input) {
    if (const auto* constant = input->formula.as<Formula::Constant>()) return constant->data;
    for (const auto& [tensor, array] : given_.inputs) {
      if (tensor.same_as(input)) return array;
    }
    const auto place = std::ranges::find(graph_.definitions, input.shared()) - graph_.definitions.begin();
    return random_array(input.dtype(), shape_of(input), 1000 + place);
  }

  Reference evaluate(const std::vector<Tensor>& tensors, std::optional<int64_t> stand_in = {}) {
    if (stand_in) stand_in_ = {*stand_in, tensors};
    fill_all_in(nullptr);
    Reference reference{.may_fail = may_fail_, .inexactness = environment_.inexactness};
    for (const Tensor& tensor : tensors) {
      const Table& table = environment_.tables.at(tensor);
      reference.arrays.push_back(table.values);
      if (!table.faults.empty()) reference.error = describe(*table.faults.begin()->second);
    }
    return reference;
  }

 private:
  using Results = std::vector<Table*>;

  void set_size(const Expr& extent, int64_t value) {
    if (extent->op == Op::variable) environment_.variables[extent] = {.integer = value};
  }

  // Fills all that has a new value in each round of one recurrence, or with null all that never changes.
  void fill_all_in(const Definition* round) {
    for (const DefinitionRef& definition : graph_.definitions) {
      const std::vector<const Definition*>& rounds = graph_.rounds.at(definition.get());
      if ((rounds.empty() ? nullptr : rounds.back()) == round) fill(definition);
    }
  }

  void fill(const DefinitionRef& definition) {
    const Formula& formula = definition->formula;
    if (formula.is<Formula::Round>() || formula.is<Formula::States>()) return;  // Their recurrence fills them.
    Results results;
    for (int r = 0; r < std::ssize(definition->types); ++r) {
      const Tensor tensor(definition, r);
      results.push_back(&environment_.tables[tensor]);
      *results.back() = {formula.is_input() ? data_of(tensor) : Array(shape_of(tensor), tensor.dtype())};
    }
    detail::match(
        formula.body, [](const Formula::Placeholder&) {}, [](const Formula::Constant&) {},
        [&](const Formula::Map&) { fill_map(formula, results); },
        [&](const Formula::Reduction&) { fill_reduction(formula, results); },
        [&](const Formula::Scan&) { fill_scan(formula, results); },
        [&](const Formula::Scatter&) { fill_scatter(formula, results); },
        [&](const Formula::Extern&) { fill_extern(formula, results); }, [](const Formula::Round&) {},
        [](const Formula::States&) {},
        [&](const Formula::Recurrence& recurrence) { fill_recurrence(recurrence, *results[0]); });
    for (int r = 0; r < std::ssize(results); ++r) replace_failures({definition, r});
  }

  void replace_failures(const Tensor& tensor) {
    if (!stand_in_ || detail::contains(stand_in_->except, tensor)) return;
    Table& table = environment_.tables.at(tensor);
    for (const auto& [position, fault] : std::exchange(table.faults, {})) {
      table.set(position, convert({.integer = stand_in_->value}, DType::i64, tensor.dtype()));
    }
  }

  void set(Table& table, int64_t position, const Scalar& value) {
    may_fail_ = may_fail_ || value.fault != nullptr;
    table.set(position, value);
  }

  void fail_everywhere(const Results& results, const Node* fault) {
    may_fail_ = true;
    for (Table* table : results) {
      for (int64_t position = 0; position < table->values.size(); ++position) table->set(position, {.fault = fault});
    }
  }

  void fill_map(const Formula& formula, const Results& results) {
    Interpreter values(formula.values(), environment_);
    Variables(formula.axes, environment_).for_each_point(results[0]->values, [&](int64_t position) {
      for (size_t r = 0; const Scalar* value : values.run()) set(*results[r++], position, *value);
    });
  }

  void fill_reduction(const Formula& formula, const Results& results) {
    Domain domain(formula, environment_);
    Variables state(formula.combiner().state, environment_);
    Variables incoming(formula.combiner().incoming, environment_);
    Interpreter identity(formula.combiner().identity, environment_);
    Interpreter values(formula.values(), environment_);
    Interpreter combine(formula.combiner().combine, environment_);
    Interpreter finish(formula.combiner().finish, environment_);

    Variables(formula.axes, environment_).for_each_point(results[0]->values, [&](int64_t position) {
      state.assign(identity.run());
      const Node* fault = domain.for_each_point([&] { return take_value(values, incoming, combine, state); });
      for (size_t r = 0; const Scalar* value : finish.run()) {
        set(*results[r++], position, fault ? Scalar{.fault = fault} : *value);
      }
    });
  }

  // Goes along the whole axis from each point at which that axis is 0. A fault spoils all the elements from there on.
  void fill_scan(const Formula& formula, const Results& results) {
    const Formula::Scan& scan = *formula.as<Formula::Scan>();
    Variables state(scan.combiner.state, environment_);
    Variables incoming(scan.combiner.incoming, environment_);
    Domain this_step(formula, environment_);
    Interpreter initial(scan.initial, environment_);
    Interpreter values(scan.values, environment_);
    Interpreter combine(scan.combiner.combine, environment_);
    Interpreter finish(scan.combiner.finish, environment_);

    const std::vector<int64_t> shape = results[0]->values.shape();
    const int64_t length = shape[scan.axis];
    const int64_t stride = std::accumulate(shape.begin() + scan.axis + 1, shape.end(), int64_t{1}, std::multiplies());
    Scalar& t = environment_.variables[formula.axes[scan.axis]];
    Variables(formula.axes, environment_).for_each_point(results[0]->values, [&](int64_t start) {
      if (t.integer != 0) return;
      const auto first = initial.run();
      const Node* fault = first_fault(first);
      state.assign(first);
      for (int64_t step = 0; step < length; ++step) {
        t.integer = scan.reverse ? length - 1 - step : step;
        if (!fault) fault = this_step.for_each_point([&] { return take_value(values, incoming, combine, state); });
        for (size_t r = 0; const Scalar* value : finish.run()) {
          set(*results[r++], start + (t.integer * stride), fault ? Scalar{.fault = fault} : *value);
        }
      }
      t.integer = 0;
    });
  }

  void fill_scatter(const Formula& formula, const Results& results) {
    Table& table = *results[0];
    const Table& base = environment_.tables.at(formula.as<Formula::Scatter>()->base);
    for (int64_t position = 0; position < base.values.size(); ++position) table.set(position, base.get(position));

    Scalar& present = environment_.variables[formula.combiner().state[0]];
    Variables incoming(formula.combiner().incoming, environment_);
    Interpreter targets(formula.targets(), environment_);
    Interpreter values(formula.values(), environment_);
    Interpreter combine(formula.combiner().combine, environment_);
    const Node* fault = Domain(formula, environment_).for_each_point([&]() -> const Node* {
      const auto indices = targets.run();
      if (const Node* failed = first_fault(indices)) return failed;
      const int64_t position = table.position_of(indices);
      // No node stands for a write, so the variable of the element that it would have met takes the blame.
      if (position < 0) return formula.combiner().state[0].shared().get();
      present = table.get(position);
      incoming.assign(values.run());
      set(table, position, *combine.run()[0]);
      return nullptr;
    });
    if (fault) fail_everywhere(results, fault);
  }

  // The function gets whole arrays. An element that fails in them spoils every result, or those that need it.
  void fill_extern(const Formula& formula, const Results& results) {
    const auto& call = *formula.as<Formula::Extern>();
    std::vector<Array> inputs, outputs;
    int64_t origins = std::ssize(results) * std::ssize(formula.axes);
    for (const Tensor& input : call.inputs) {
      const Table& table = environment_.tables.at(input);
      if (!table.faults.empty() && !call.needs) return fail_everywhere(results, table.faults.begin()->second);
      inputs.push_back(table.values);
      origins += input.rank();
    }
    for (const Table* table : results) outputs.push_back(table->values);
    if (!call.needs) return call.function(inputs, outputs);
    inputs.emplace_back(Shape{origins}, DType::i64);
    if (outputs[0].size() > 0) call.function(inputs, outputs);

    Interpreter needs(*call.needs, environment_);
    Variables(formula.axes, environment_).for_each_point(outputs[0], [&](int64_t position) {
      const Node* fault = fault_within(needs.run(), call.inputs);
      for (Table* table : fault ? results : Results()) set(*table, position, {.fault = fault});
    });
  }

  // `ends` has a begin and an end for each axis of each input.
  const Node* fault_within(std::span<const Scalar* const> ends, const std::vector<Tensor>& inputs) const {
    for (const Tensor& input : inputs) {
      const Table& table = environment_.tables.at(input);
      for (const auto& [position, fault] : table.faults) {
        bool is_within = true;
        for (int64_t d = 0; d < input.rank(); ++d) {
          const int64_t index = position / table.values.strides()[d] % table.values.shape()[d];
          is_within = is_within && ends[2 * d]->integer <= index && index < ends[(2 * d) + 1]->integer;
        }
        if (is_within) return fault;
      }
      ends = ends.subspan(2 * input.shape().size());
    }
    return nullptr;
  }

  void keep_state(const Tensor& states, int64_t round, const Tensor& value) {
    const Table& from = environment_.tables.at(value);
    for (int64_t position = 0; position < from.values.size(); ++position) {
      environment_.tables.at(states).set((round * from.values.size()) + position, from.get(position));
    }
  }

  // Keeps the states of all rounds. If the condition fails, so does the count, through which each result is read.
  void fill_recurrence(const Formula::Recurrence& recurrence, Table& rounds_run) {
    for (const Tensor& states : recurrence.states()) {
      environment_.tables[states] = {Array(shape_of(states), states.dtype())};
      keep_state(states, 0, states->formula.as<Formula::States>()->first);
    }
    Table& round = environment_.tables[recurrence.round()] = {Array({}, DType::i64)};
    const int64_t steps = value_of(recurrence.ranges[0].end, environment_).integer;
    Scalar count;
    for (; count.integer < steps; ++count.integer) {
      environment_.variables[recurrence.ranges[0].axis] = count;
      const Scalar goes_on = value_of(recurrence.where, environment_);
      count.fault = goes_on.fault;
      if (goes_on.fault || goes_on.integer == 0) break;
      round.set(0, count);
      fill_all_in(recurrence.round().shared().get());
      for (size_t k = 0; k < recurrence.next().size(); ++k) {
        keep_state(recurrence.states()[k], count.integer + 1, recurrence.next()[k]);
      }
    }
    set(rounds_run, 0, count);
  }

  struct StandIn {
    int64_t value;
    std::vector<Tensor> except;
  };

  std::optional<StandIn> stand_in_;
  Dependencies graph_;
  const Given& given_;
  Environment environment_;
  bool may_fail_ = false;
};

}  // namespace

Reference evaluate_reference(const std::vector<Tensor>& tensors, const Given& given) {
  return Evaluator(tensors, given).evaluate(tensors);
}

Reference evaluate_with_stand_in(const std::vector<Tensor>& tensors, const Given& given, int64_t stand_in) {
  return Evaluator(tensors, given).evaluate(tensors, stand_in);
}

Array reference_of(const Tensor& tensor, const Given& given) {
  const Reference reference = evaluate_reference({tensor}, given);
  if (reference.error) throw Error("the reference fails: " + *reference.error);
  return reference.arrays[0];
}

std::vector<Array> arrays_for(const std::vector<Tensor>& arguments, const Given& given) {
  Evaluator evaluator(arguments, given);
  std::vector<Array> arrays;
  for (const Tensor& argument : arguments) {
    if (argument->formula.is_input()) {
      arrays.push_back(evaluator.data_of(argument));
    } else {
      const Array& output = arrays.emplace_back(evaluator.shape_of(argument), argument.dtype());
      std::fill_n(static_cast<uint8_t*>(output.data()), output.size() * byte_size(output.dtype()), 0xa5);
    }
  }
  return arrays;
}

}  // namespace taut::test
