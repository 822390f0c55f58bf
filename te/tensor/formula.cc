#include "te/tensor/formula.h"

#include <fmt/format.h>

#include <span>
#include <unordered_set>

#include "runtime/exhaustive.h"
#include "runtime/refuse.h"
#include "te/tensor/definition.h"

namespace taut::detail {
namespace {

// Where a formula keeps each part, if its kind has it. `F` is Formula, const or not.
template <class F>
struct Parts {
  template <class T>
  using Like = std::conditional_t<std::is_const_v<F>, const T, T>;

  Like<std::vector<ReduceRange>>* ranges = nullptr;
  Like<std::vector<Expr>>* initial = nullptr;
  Like<Expr>* where = nullptr;
  Like<std::vector<Expr>>* targets = nullptr;
  Like<std::vector<Expr>>* values = nullptr;
  Like<Combiner>* combiner = nullptr;
  std::span<Like<Tensor>> whole_inputs = {};
};

// The one place that knows which kind has which parts. A new kind does not compile until it is listed here.
template <class F, class P = Parts<F>>
P parts_of(F& formula) {
  return match(
      formula.body, [](const Formula::Placeholder&) { return P{}; }, [](const Formula::Constant&) { return P{}; },
      [](typename P::template Like<Formula::Map>& map) { return P{.values = &map.values}; },
      [](typename P::template Like<Formula::Reduction>& r) {
        return P{.ranges = &r.ranges, .where = &r.where, .values = &r.values, .combiner = &r.combiner};
      },
      [](typename P::template Like<Formula::Scan>& s) {
        return P{.initial = &s.initial, .where = &s.where, .values = &s.values, .combiner = &s.combiner};
      },
      [](typename P::template Like<Formula::Scatter>& s) {
        return P{.ranges = &s.ranges,
                 .targets = &s.targets,
                 .values = &s.values,
                 .combiner = &s.combiner,
                 .whole_inputs = {&s.base, 1}};
      },
      [](typename P::template Like<Formula::Extern>& call) {
        return P{.values = call.needs ? &*call.needs : nullptr, .whole_inputs = call.inputs};
      },
      [](const Formula::Round&) { return P{}; },
      [](typename P::template Like<Formula::States>& states) { return P{.whole_inputs = {&states.first, 1}}; },
      [](typename P::template Like<Formula::Recurrence>& r) {
        return P{.ranges = &r.ranges, .where = &r.where, .whole_inputs = r.parts};
      });
}

template <class T>
const T& or_none(const T* part) {
  static const T& none = *new T;  // Never destroyed: a Tensor with static storage may outlive any other object.
  return part ? *part : none;
}

// Its order is that of `sources`, and so that in which a program computes its stages.
template <class F, class Visit>
void for_each_expression(const Parts<F>& parts, Visit visit) {
  for (size_t k = 0; parts.ranges && k < parts.ranges->size(); ++k) {
    visit((*parts.ranges)[k].begin);
    visit((*parts.ranges)[k].end);
  }
  if (parts.initial) std::ranges::for_each(*parts.initial, visit);
  if (parts.where) visit(*parts.where);
  if (parts.targets) std::ranges::for_each(*parts.targets, visit);
  if (parts.values) std::ranges::for_each(*parts.values, visit);
  if (!parts.combiner) return;
  for (auto* exprs : {&parts.combiner->identity, &parts.combiner->combine, &parts.combiner->finish}) {
    std::ranges::for_each(*exprs, visit);
  }
}

void check_number(int64_t d, size_t count, const std::string& name, std::string_view what, Location where) {
  if (d >= 0 && std::cmp_less(d, count)) return;
  refuse(where, {.cause = fmt::format("{}.{}({}): {} has {} such axes", name, what, d, name, count),
                 .hint = "they are numbered from 0"});
}

}  // namespace

Combiner Combiner::of_states() const {
  Combiner plain = *this;
  plain.incoming.resize(state.size());
  if (!combine_states.empty()) plain.combine = combine_states;
  return plain;
}

std::vector<Expr> Combiner::apply(const std::vector<Expr>& present, const std::vector<Expr>& values) const {
  ExprMap arguments = pair_up(state, present);
  arguments.merge(pair_up(incoming, values));
  return substitution(std::move(arguments))(combine);
}

std::vector<Expr> Combiner::results(const std::vector<Expr>& last) const {
  return substitution(pair_up(state, last))(finish);
}

Axis Formula::axis(int64_t d, const std::string& name, Location caller) const {
  check_number(d, axes.size(), name, "axis", caller);
  return axes[d];
}

Axis Formula::reduce_axis(int64_t d, const std::string& name, Location caller) const {
  check_number(d, reduction_axes().size(), name, "reduce_axis", caller);
  return reduction_axes()[d];
}

std::vector<Axis> Formula::reduction_axes() const {
  if (const auto* scan = as<Scan>()) return {axes[scan->axis]};
  std::vector<Axis> all;
  for (const ReduceRange& range : ranges()) all.push_back(range.axis);
  return all;
}

const std::vector<ReduceRange>& Formula::ranges() const { return or_none(parts_of(*this).ranges); }
const std::vector<Expr>& Formula::values() const { return or_none(parts_of(*this).values); }
const std::vector<Expr>& Formula::targets() const { return or_none(parts_of(*this).targets); }
const std::vector<Expr>& Formula::initial() const { return or_none(parts_of(*this).initial); }
const Combiner& Formula::combiner() const { return or_none(parts_of(*this).combiner); }

Expr Formula::where() const {
  const Expr* where = parts_of(*this).where;
  return where ? *where : boolean(true);
}

std::vector<Tensor> Formula::whole_inputs() const {
  const std::span<const Tensor> inputs = parts_of(*this).whole_inputs;
  return {inputs.begin(), inputs.end()};
}

std::vector<Expr> Formula::expressions() const {
  std::vector<Expr> all;
  for_each_expression(parts_of(*this), [&](const Expr& e) { all.push_back(e); });
  return all;
}

void Formula::transform(Rewriter rewriter) {
  for_each_expression(parts_of(*this), [&](Expr& e) { e = rewriter(e); });
}

void Formula::transform_whole_inputs(const std::function<Tensor(const Tensor&)>& replace) {
  for (Tensor& input : parts_of(*this).whole_inputs) input = replace(input);
}

Formula Formula::with_new_axes() const { return with_axes(new_axes(axes.size())); }

Formula Formula::with_axes(std::vector<Axis> others) const {
  Formula copy = *this;
  copy.axes = std::move(others);
  copy.transform(substitution(pair_up(as_exprs(axes), as_exprs(copy.axes))));
  return copy;
}

std::vector<Tensor> Formula::sources() const {
  std::vector<Tensor> all = whole_inputs();
  for (const Expr& e : find_all(expressions(), Op::read)) all.push_back(tensor_of(e));
  std::unordered_set<Tensor> seen;
  std::erase_if(all, [&](const Tensor& tensor) { return !seen.insert(tensor).second; });
  return all;
}

std::vector<Axis> new_axes(size_t rank) {
  std::vector<Axis> axes;
  for (size_t d = 0; d < rank; ++d) axes.push_back(new_axis(fmt::format("i{}", d)));
  return axes;
}

}  // namespace taut::detail
