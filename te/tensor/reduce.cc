// Reducers, and the reductions made of them. `sum(...)` gives a node that holds the whole reduction, which `compute`
// unpacks into its formula or hoists into another stage.
#include "te/tensor/reduce.h"

#include "runtime/refuse.h"
#include "te/expr/print.h"
#include "te/expr/typing.h"
#include "te/tensor/definition.h"

namespace taut {

using namespace detail;

// It has no types yet. Each use calls its functions again, on variables of the types of that use.
struct detail::ReducerData {
  std::string name;
  Tuple identity;
  std::function<Tuple(const Tuple&, const Tuple&)> combine;
  Algebra algebra;
  std::function<Tuple(const Tuple&)> finish = {};
};

namespace {

ReducerData of_scalars(std::string name, const Expr& identity, std::function<Expr(Expr, Expr)> combine,
                       Algebra algebra) {
  ReducerData reducer{std::move(name), {identity}, {}, algebra};
  if (combine) reducer.combine = [=](const Tuple& a, const Tuple& b) { return Tuple{combine(a[0], b[0])}; };
  return reducer;
}

std::vector<ReduceRange> ranges_of(const std::vector<Axis>& axes, Location where) {
  std::vector<ReduceRange> ranges;
  for (const Axis& axis : axes) {
    check_operand(axis, where);
    const auto& variable = Expr(axis)->as<Variable>();
    if (variable.kind != Variable::Kind::reduction) {
      refuse(where, {.cause = fmt::format("{} is not a reduction axis", axis.name()),
                     .hint = "make one with reduce_axis(extent)"});
    }
    if (std::ranges::any_of(ranges, [&](const ReduceRange& range) { return range.axis.same_as(axis); })) {
      refuse(where, {.cause = fmt::format("the reduction names {} twice", axis.name()), .hint = "name it once"});
    }
    ranges.push_back({axis, variable.begin, variable.end});
  }
  return ranges;
}

void check_count(std::string_view what, size_t count, size_t values, Location where) {
  if (count == values && values > 0) return;
  refuse(where, {.cause = fmt::format("the reducer's {} has {} members, but there are {} values", what, count, values),
                 .hint = "give each the same number, and at least one"});
}

// Calls the reducer's functions once, on variables, and so turns them into expressions.
Combiner instantiate(const ReducerData& reducer, const std::vector<Expr>& values, Location where) {
  if (!reducer.combine) refuse(where, {.cause = "the reducer has no function to combine with"});
  check_count("identity", reducer.identity.size(), values.size(), where);
  Combiner combiner{.algebra = reducer.algebra};
  for (size_t k = 0; k < values.size(); ++k) {
    combiner.identity.push_back(coerced(reducer.identity[k], values[k]->type, where));
    combiner.state.push_back(new_variable("state", values[k]->type));
    combiner.incoming.push_back(new_variable("value", values[k]->type));
  }
  combiner.combine = reducer.combine(combiner.state, combiner.incoming);
  check_count("next state", combiner.combine.size(), values.size(), where);
  for (size_t k = 0; k < values.size(); ++k) combiner.combine[k] = coerced(combiner.combine[k], values[k]->type, where);
  combiner.finish = reducer.finish ? reducer.finish(combiner.state) : combiner.state;
  for (Expr& result : combiner.finish) result = settled(result, where);
  return combiner;
}

// One Op::reduce for each result. They share a symbol, which is how `compute_tuple` knows that they belong together.
Tuple reduction(const ReducerData& reducer, const Tuple& values, const std::vector<Axis>& axes,
                const ReduceOptions& options, Location where) {
  auto node = std::make_shared<ReduceSymbol>(reducer.name);
  Formula::Reduction& made = node->reduction;
  made.ranges = ranges_of(axes, where);
  made.where = options.where.defined() ? as_condition(options.where, "`where`", where) : boolean(true);
  for (const Expr& value : values) {
    made.values.push_back(options.accumulator ? cast(*options.accumulator, Operand(value, where))
                                              : settled(value, where));
  }
  made.combiner = instantiate(reducer, made.values, where);
  Tuple results;
  for (Expr& result : made.combiner.finish) {
    result = convert(options.result.value_or(result->type), result);
    results.push_back(make({Op::reduce, result->type, {boolean(true)}, std::ssize(results), node}));
  }
  return results;
}

DType state_type(const Operand& value, const ReduceOptions& options) {
  check_operand(value.expr, value.where);
  return options.accumulator.value_or(value.expr->type);
}

}  // namespace

Combiner detail::combiner_for(const Reducer& reducer, const std::vector<Expr>& values, Location where) {
  return instantiate(*reducer.shared(), values, where);
}

Axis reduce_axis(const Operand& extent, const Name& name) {
  return reduce_axis(Operand(0, extent.where), extent, name);
}

Axis reduce_axis(const Operand& begin, const Operand& end, const Name& name) {
  auto variable = std::make_shared<Variable>(name.text.empty() ? "k" : name.text);
  variable->kind = Variable::Kind::reduction;
  variable->begin = as_index(begin.expr, "the start of a range", begin.where);
  variable->end = as_index(end.expr, "the end of a range", end.where);
  return Axis(make({.op = Op::variable, .type = DType::i64, .symbol = std::move(variable)}).shared());
}

Reducer::Reducer(const Expr& identity, std::function<Expr(Expr, Expr)> combine, Algebra algebra)
    : Handle(std::make_shared<ReducerData>(of_scalars("reduce", identity, std::move(combine), algebra))) {}

Reducer Reducer::of_tuples(Tuple identity, std::function<Tuple(const Tuple&, const Tuple&)> combine, Algebra algebra,
                           std::function<Tuple(const Tuple&)> finish) {
  return Reducer(std::make_shared<ReducerData>(
      ReducerData{"reduce", std::move(identity), std::move(combine), algebra, std::move(finish)}));
}

Expr sum(const Operand& value, const std::vector<Axis>& axes, const ReduceOptions& options) {
  // An f16 sum of ones would stop growing at 2,048.
  ReduceOptions widened = options;
  if (const DType type = state_type(value, options); !options.accumulator && is_half(type)) {
    widened.accumulator = DType::f32;
    widened.result = options.result.value_or(type);
  }
  const auto add = [&](const Expr& a, const Expr& b) { return Operand(a, value.where) + b; };
  return reduction(of_scalars("sum", 0, add, Algebra::commutative), {value.expr}, axes, widened, value.where)[0];
}

Expr reduce_max(const Operand& value, const std::vector<Axis>& axes, const ReduceOptions& options) {
  const auto larger = [](const Expr& a, const Expr& b) { return max(a, b); };
  return reduction(of_scalars("reduce_max", lowest(state_type(value, options)), larger, Algebra::commutative),
                   {value.expr}, axes, options, value.where)[0];
}

Expr reduce_min(const Operand& value, const std::vector<Axis>& axes, const ReduceOptions& options) {
  const auto smaller = [](const Expr& a, const Expr& b) { return min(a, b); };
  return reduction(of_scalars("reduce_min", highest(state_type(value, options)), smaller, Algebra::commutative),
                   {value.expr}, axes, options, value.where)[0];
}

Expr reduce(const Reducer& reducer, const Operand& value, const std::vector<Axis>& axes, const ReduceOptions& options) {
  const Tuple results = reduce_tuple(reducer, {value.expr}, axes, options, value.where);
  if (results.size() != 1) {
    refuse(value.where,
           {.cause = fmt::format("the reducer has {} results", results.size()), .hint = "use reduce_tuple"});
  }
  return results[0];
}

Tuple reduce_tuple(const Reducer& reducer, const Tuple& values, const std::vector<Axis>& axes,
                   const ReduceOptions& options, Location where) {
  return reduction(*reducer.shared(), values, axes, options, where);
}

}  // namespace taut
