// Turns the arguments of `recur` into stages. For one state h, and a body that defines `next`:
//
//   round                             the number of the present round
//   first(i)    = h0(i)
//   states(r, i)                      first(i) for r = 0, and otherwise next(i) as round r - 1 left it
//   state(i)    = states(round, i)    what the body reads
//   rounds                            runs the body, and is the number of rounds run
//   last(i)     = states(rounds, i)
//   kept(r, i)  = states(r + 1, i), if r < rounds
//
// `states` does not list `next` as a source, but `rounds` lists both. So the graph has no cycle, and all that reads a
// result comes after the loop. The body is whatever depends on `round`.
#include <taut/recur.h>

#include "te/expr/print.h"
#include "te/expr/typing.h"
#include "te/tensor/definition.h"
#include "te/tensor/index_function.h"
#include "te/tensor/operation.h"
#include "te/tensor/operator.h"

namespace taut {

using namespace detail;

namespace {

Tuple with_first(const Expr& first, Tuple rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

class RecurrenceBuilder {
 public:
  RecurrenceBuilder(const Expr& steps, std::string name, Location where)
      : name_(std::move(name)),
        where_(where),
        steps_(checked_shape("the steps of " + name_, {steps}, where)[0]),
        range_{reduce_axis(steps_, "t"), integer(0), steps_},
        round_(define(name_ + ".round", {}, {DType::i64}, {.body = Formula::Round{range_}}, where)[0]) {}

  std::vector<Tensor> build(const std::vector<Tensor>& initial, const RoundFunction& body,
                            const RecurOptions& options) {
    std::vector<Tensor> present;
    for (const Tensor& start : initial) {
      const Tensor states = add_states(start.shape(), [&](const Tuple& i) { return start(i, where_); });
      present.push_back(slice_of(states, round_(), part_name("state", present.size())));
    }
    std::vector<Tensor> next = body(round_(), present).all;
    check_returned(next, initial, options.keep_rounds);
    const size_t returned = next.size();
    for (const Tensor& extra : std::span(next).subspan(initial.size())) {
      add_states(extra.shape(), [&](const Tuple& /*i*/) { return zero(extra.dtype()); });
    }
    // The condition is one more state, so a round can be stopped before any of its stages has run.
    Expr goes_on = boolean(true);
    if (options.until) {
      const auto holds_not = [&](const std::vector<Tensor>& state) { return !as_condition(options.until(state)); };
      goes_on = read(add_states({}, [&](const Tuple& /*i*/) { return holds_not(initial); }), {range_.axis});
      const std::vector<Tensor> state(next.begin(), next.begin() + std::ssize(initial));
      next.push_back(compute({}, [&] { return holds_not(state); }, name_ + ".goes_on", where_));
    }
    const std::vector<Tensor> outside = adopt(next);
    return define_results(next, goes_on, initial.size(), options.keep_rounds ? returned : 0, outside);
  }

 private:
  std::string part_name(std::string_view part, size_t k) const { return fmt::format("{}.{}{}", name_, part, k); }

  Expr as_condition(const Expr& e) const {
    if (e.defined() && e->type == DType::boolean) return e;
    refuse(where_, {.cause = fmt::format("`until` of {} does not give a boolean", name_), .hint = "give a comparison"});
  }

  void check_returned(const std::vector<Tensor>& next, const std::vector<Tensor>& initial, bool keeps) const {
    if (!std::ranges::all_of(next, &Tensor::defined)) {
      refuse(where_,
             {.cause = fmt::format("the body of {} returns a null tensor", name_), .hint = "assign to it first"});
    }
    if (next.size() < initial.size() || (next.size() > initial.size() && !keeps)) {
      refuse(where_, {.cause = fmt::format("{} has {} states, but its body returns {} tensors", name_, initial.size(),
                                           next.size()),
                      .hint = "return the next value of each state; further tensors need .keep_rounds = true"});
    }
    const auto is_equal = [](const Expr& a, const Expr& b) { return is_true(Facts().simplify(a == b)); };
    for (size_t k = 0; k < initial.size(); ++k) {
      if (next[k].dtype() == initial[k].dtype() && std::ranges::equal(next[k].shape(), initial[k].shape(), is_equal)) {
        continue;
      }
      refuse(where_, {.cause = fmt::format("state {} of {} starts as {}, but the body returns {}, which is {}", k,
                                           name_, type_text(initial[k]), next[k].name(), type_text(next[k])),
                      .hint = "keep a state's type and shape the same in every round"});
    }
  }

  Tensor add_states(const Tuple& shape, const IndexFunction<Expr>& start) {
    const Tensor first = compute(shape, start, part_name("first", states_.size()), where_);
    const Formula formula{new_axes(shape.size() + 1), Formula::States{first}};
    return states_.emplace_back(define(part_name("states", states_.size()), with_first(steps_ + 1, shape),
                                       {first.dtype()}, formula, where_)[0]);
  }

  static Tuple state_shape(const Tensor& states) { return {states.shape().begin() + 1, states.shape().end()}; }

  Tensor slice_of(const Tensor& states, const Expr& round, const std::string& name) const {
    return compute(
        state_shape(states), [&](const Tuple& i) { return read(states, with_first(round, i)); }, name, where_);
  }

  // Makes each of `next` a stage of the body that can be computed straight into its state, by a copy if need be.
  // Gives the tensors outside the recurrence that it reads.
  std::vector<Tensor> adopt(std::vector<Tensor>& next) const {
    const auto newer_sources = [&](const Tensor& t) {  // What is older than the round cannot depend on it.
      return t->id > round_->id ? t->formula.sources() : std::vector<Tensor>();
    };
    std::unordered_set<Tensor> in_body{round_};
    for (const Tensor& tensor : producers_first(next, newer_sources)) {
      if (std::ranges::any_of(newer_sources(tensor), [&](const Tensor& source) { return in_body.contains(source); })) {
        in_body.insert(tensor);
      }
    }
    std::unordered_set<Tensor> taken;
    for (size_t k = 0; k < next.size(); ++k) {
      const Tensor given = next[k];
      const bool is_plain = given->formula.is<Formula::Map>() || given->formula.is<Formula::Reduction>();
      if (is_plain && given->types.size() == 1 && in_body.contains(given) && taken.insert(given).second) continue;
      next[k] = compute(given.shape(), [&](const Tuple& i) { return given(i); }, part_name("next", k), where_);
      in_body.insert(next[k]);
    }
    for (const Tensor& states : states_) in_body.insert({states, states->formula.whole_inputs()[0]});

    std::vector<Tensor> roots = states_;
    roots.insert(roots.end(), next.begin(), next.end());
    std::vector<Tensor> outside = producers_first(
        roots, [&](const Tensor& t) { return in_body.contains(t) ? t->formula.sources() : std::vector<Tensor>(); });
    std::erase_if(outside, [&](const Tensor& t) { return in_body.contains(t); });
    return outside;
  }

  // The results form one operator, so that no rewrite of a graph comes between a state and its next value.
  std::vector<Tensor> define_results(const std::vector<Tensor>& next, const Expr& goes_on, size_t last, size_t kept,
                                     const std::vector<Tensor>& inputs) const {
    Drafts drafts;
    Formula::Recurrence recurrence{{range_}, goes_on, {round_}};
    recurrence.parts.insert(recurrence.parts.end(), states_.begin(), states_.end());
    recurrence.parts.insert(recurrence.parts.end(), next.begin(), next.end());
    const Tensor rounds = define(name_ + ".rounds", {}, {DType::i64}, {.body = recurrence}, where_)[0];

    std::vector<Tensor> results;
    for (size_t k = 0; k < last; ++k) results.push_back(slice_of(states_[k], rounds(), fmt::format("{}.{}", name_, k)));
    for (size_t k = 0; k < kept; ++k) {
      const auto after_round = [&](Tuple i) {
        const Expr has_run = i[0] < rounds();
        i[0] = i[0] + 1;
        return select(has_run, read(states_[k], i), zero(states_[k].dtype()));
      };
      results.push_back(
          compute(with_first(steps_, state_shape(states_[k])), after_round, part_name("kept", k), where_));
    }
    if (recurrence.may_stop()) results.push_back(rounds);
    for (int k = 0; k < std::ssize(results); ++k) drafts.set_operation(results[k], {"recur", inputs, {}, k});
    return results;
  }

  std::string name_;
  Location where_;
  Expr steps_;
  ReduceRange range_;
  Tensor round_;
  std::vector<Tensor> states_;
};

}  // namespace

std::vector<Tensor> recur(const Operand& steps, const Tensors& initial, const RoundFunction& body,
                          const RecurOptions& options, const Name& name, Location where) {
  if (!body || !std::ranges::all_of(initial.all, &Tensor::defined)) {
    refuse(where, {.cause = "recur is given a null function or state", .hint = "assign to it first"});
  }
  return RecurrenceBuilder(steps.expr, name_or(name, "recur", where), where).build(initial.all, body, options);
}

}  // namespace taut
