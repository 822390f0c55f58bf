#include "te/tensor/definition.h"

#include <span>
#include <unordered_set>

#include "runtime/exhaustive.h"
#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/arith/facts.h"
#include "te/expr/print.h"
#include "te/expr/typing.h"
#include "te/tensor/drafts.h"
#include "te/tensor/known_range.h"

namespace taut::detail {
namespace {

// Where a formula keeps each part, if its kind has it. `F` is Formula, const or not.
template <class F>
struct Parts {
  template <class T>
  using Like = std::conditional_t<std::is_const_v<F>, const T, T>;

  Like<std::vector<ReduceRange>>* ranges = nullptr;
  Like<Expr>* where = nullptr;
  Like<std::vector<Expr>>* targets = nullptr;
  Like<std::vector<Expr>>* values = nullptr;
  Like<Combiner>* combiner = nullptr;
  std::span<Like<Tensor>> whole_inputs = {};
};

template <class F, class P = Parts<F>>
P parts_of(F& formula) {
  return match(
      formula.body, [](const Formula::Placeholder&) { return P{}; }, [](const Formula::Constant&) { return P{}; },
      [](typename P::template Like<Formula::Map>& map) { return P{.values = &map.values}; },
      [](typename P::template Like<Formula::Reduction>& r) {
        return P{.ranges = &r.ranges, .where = &r.where, .values = &r.values, .combiner = &r.combiner};
      },
      [](typename P::template Like<Formula::Scatter>& s) {
        return P{.ranges = &s.ranges,
                 .targets = &s.targets,
                 .values = &s.values,
                 .combiner = &s.combiner,
                 .whole_inputs = {&s.base, 1}};
      },
      [](typename P::template Like<Formula::Extern>& call) { return P{.whole_inputs = call.inputs}; });
}

template <class T>
const T& or_none(const T* part) {
  static const T& none = *new T;  // Never destroyed: a Tensor with static storage may outlive any other object.
  return part ? *part : none;
}

template <class F, class Visit>
void for_each_expression(const Parts<F>& parts, Visit visit) {
  for (size_t k = 0; parts.ranges && k < parts.ranges->size(); ++k) {
    visit((*parts.ranges)[k].begin);
    visit((*parts.ranges)[k].end);
  }
  if (parts.where) visit(*parts.where);
  if (parts.targets) std::ranges::for_each(*parts.targets, visit);
  if (parts.values) std::ranges::for_each(*parts.values, visit);
  if (!parts.combiner) return;
  for (auto* exprs : {&parts.combiner->identity, &parts.combiner->combine, &parts.combiner->finish})
    std::ranges::for_each(*exprs, visit);
}

void check_variables(const std::string& name, const std::vector<Expr>& exprs, const std::vector<Expr>& allowed,
                     Location where) {
  for (const Expr& e : exprs) {
    const Node* variable = other_variable(e, allowed);
    if (!variable) continue;
    const bool reduces = variable->as<Variable>().kind == Variable::Kind::reduction;
    refuse(where, {.cause = fmt::format("{} uses {}, which is not one of its axes", name, variable->symbol->name),
                   .hint = reduces ? "reduce over it, and list it before any axis whose range uses it"
                                   : "use only the indices that the function is given"});
  }
}

void check_variables(const std::string& name, const Formula& formula, Location where) {
  std::vector<Expr> allowed = as_exprs(formula.axes);
  for (const ReduceRange& range : formula.ranges()) {
    check_variables(name, {range.begin, range.end}, allowed, where);
    if (range.begin->has_call || range.end->has_call) {
      refuse(where, {.cause = fmt::format("the range of {} calls an extern function", range.axis.name()),
                     .hint = "make the call in a stage of its own, and read that"});
    }
    allowed.push_back(range.axis);
  }
  for (const auto& exprs : {formula.values(), formula.targets(), {formula.where()}}) {
    check_variables(name, exprs, allowed, where);
  }
}

// A schedule copies and regroups these freely, so they are plain functions of the state.
void check_combiner(const std::string& name, const Combiner& combiner, Location where) {
  const auto require_plain = [&](const std::vector<Expr>& exprs, const std::vector<Expr>& allowed) {
    for (const Expr& e : post_order(exprs)) {
      if (!e->has_data && (e->op != Op::variable || is_size(e) || contains(allowed, e))) continue;
      refuse(where, {.cause = fmt::format("the reducer of {} uses {}, which is not one of its arguments", name, e),
                     .hint = "pass that in as one of the values"});
    }
  };
  std::vector<Expr> arguments = combiner.state;
  require_plain(combiner.identity, {});
  require_plain(combiner.finish, arguments);
  arguments.insert(arguments.end(), combiner.incoming.begin(), combiner.incoming.end());
  require_plain(combiner.combine, arguments);
}

void check_number(int64_t d, size_t count, const std::string& name, std::string_view what, Location where) {
  if (d >= 0 && std::cmp_less(d, count)) return;
  refuse(where, {.cause = fmt::format("{}.{}({}): {} has {} such axes", name, what, d, name, count),
                 .hint = "they are numbered from 0"});
}

}  // namespace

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
  check_number(d, ranges().size(), name, "reduce_axis", caller);
  return ranges()[d].axis;
}

const std::vector<ReduceRange>& Formula::ranges() const { return or_none(parts_of(*this).ranges); }
const std::vector<Expr>& Formula::values() const { return or_none(parts_of(*this).values); }
const std::vector<Expr>& Formula::targets() const { return or_none(parts_of(*this).targets); }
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

Formula Formula::with_new_axes() const {
  Formula copy = *this;
  copy.axes = new_axes(axes.size());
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

int Definition::bytes_per_element() const {
  int bytes = 0;
  for (const DType type : types) bytes += byte_size(type);
  return bytes;
}

std::vector<Expr> checked_shape(const std::string& name, const std::vector<Expr>& shape, Location where) {
  if (shape.size() > max_rank) {
    refuse(where, {.cause = fmt::format("{} has rank {}, above the limit of {}", name, shape.size(), max_rank),
                   .hint = "merge some of its axes"});
  }
  std::vector<Expr> extents;
  Wide elements = 1;
  for (const Expr& given : shape) {
    const Expr extent = as_index(given, "an extent", where);
    if (!is_over_sizes(extent)) {
      refuse(where, {.cause = fmt::format("the extent {} of {} depends on data or on an axis", extent, name),
                     .hint = "build extents from numbers and size_var"});
    }
    extents.push_back(extent->op == Op::constant || extent->op == Op::variable ? extent : Facts().simplify(extent));
    const int64_t known = extents.back().as_int().value_or(1);
    if (known < 0) {
      refuse(where, {.cause = fmt::format("{} has the negative extent {}", name, known), .hint = "extents start at 0"});
    }
    elements *= std::max<int64_t>(known, 1);
    if (elements > max_tensor_elements) {
      refuse(where, {.cause = fmt::format("{} of shape {} is above the limit of {} elements", name, shape_text(shape),
                                          max_tensor_elements),
                     .hint = "check its extents"});
    }
  }
  return extents;
}

std::vector<Tensor> define(std::string name, const std::vector<Expr>& shape, std::vector<DType> types, Formula formula,
                           Location where, Operations operations) {
  if (types.empty()) refuse(where, {.cause = name + " has no results", .hint = "give it at least one"});
  check_variables(name, formula, where);
  check_combiner(name, formula.combiner(), where);
  const std::shared_ptr<Definition> definition(new Definition(std::move(name)), [](const Definition* dead) {
    delete_later(dead, [](const void* object) { delete static_cast<const Definition*>(object); });
  });
  definition->shape = checked_shape(definition->name, shape, where);
  definition->types = std::move(types);
  definition->formula = std::move(formula);
  definition->where = where;
  definition->operations = std::move(operations);
  Drafts::admit(*definition);
  std::vector<Tensor> tensors;
  for (int k = 0; k < std::ssize(definition->types); ++k) {
    const bool is_alone = definition->types.size() == 1;
    definition->names.push_back(is_alone ? definition->name : fmt::format("{}.{}", definition->name, k));
    definition->known.push_back(infer_range(*definition, k));
    tensors.emplace_back(definition, k);
  }
  return tensors;
}

Expr read(const Tensor& tensor, std::vector<Expr> indices) {
  indices.insert(indices.begin(), boolean(true));
  return make({Op::read, tensor.dtype(), std::move(indices), tensor.result(), tensor.shared()});
}

Tensor tensor_of(const Expr& read) {
  return {std::static_pointer_cast<const Definition>(read->symbol), static_cast<int>(read->payload)};
}

Expr lies_within(const std::vector<Expr>& indices, const std::vector<Expr>& shape) {
  std::vector<Expr> conditions;
  for (size_t d = 0; d < shape.size(); ++d) {
    conditions.insert(conditions.end(), {indices[d] >= 0, indices[d] < shape[d]});
  }
  return conjunction(conditions);
}

std::vector<Axis> new_axes(size_t rank) {
  std::vector<Axis> axes;
  for (size_t d = 0; d < rank; ++d) axes.push_back(new_axis(fmt::format("i{}", d)));
  return axes;
}

}  // namespace taut::detail
