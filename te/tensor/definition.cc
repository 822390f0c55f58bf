#include "te/tensor/definition.h"

#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/arith/facts.h"
#include "te/expr/print.h"
#include "te/expr/typing.h"
#include "te/tensor/drafts.h"
#include "te/tensor/hoist_reductions.h"
#include "te/tensor/known_range.h"

namespace taut::detail {
namespace {

// An axis that escapes from the function of another compute, or that no reduction names, would have no loop.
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

// A range may use the axes before it, and the values may use all.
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

}  // namespace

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
    elements *= std::max<int64_t>(known, 1);  // Strides must not overflow, even if another extent is 0.
    if (elements > max_tensor_elements) {
      refuse(where, {.cause = fmt::format("{} of shape {} is above the limit of {} elements", name, shape_text(shape),
                                          max_tensor_elements),
                     .hint = "check its extents"});
    }
  }
  return extents;
}

namespace {

std::vector<Tensor> new_definition(std::string name, const std::vector<Expr>& shape, std::vector<DType> types,
                                   Formula formula, Location where, const std::function<void(Definition&)>& label) {
  if (types.empty()) refuse(where, {.cause = name + " has no results", .hint = "give it at least one"});
  check_variables(name, formula, where);
  check_combiner(name, formula.combiner(), where);
  // A definition keeps its sources alive, so deleting a long chain by recursion would overflow the stack.
  const std::shared_ptr<Definition> definition(new Definition(std::move(name)), [](const Definition* dead) {
    delete_later(dead, [](const void* object) { delete static_cast<const Definition*>(object); });
  });
  definition->shape = checked_shape(definition->name, shape, where);
  definition->types = std::move(types);
  definition->formula = std::move(formula);
  definition->where = where;
  label(*definition);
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

}  // namespace

std::vector<Tensor> define(std::string name, const std::vector<Expr>& shape, std::vector<DType> types, Formula formula,
                           Location where, Operations operations) {
  formula = hoist_reductions(std::move(formula), name, shape, where);
  return new_definition(std::move(name), shape, std::move(types), std::move(formula), where,
                        [&](Definition& definition) { definition.operations = std::move(operations); });
}

std::vector<Tensor> define_hoisted(std::string name, const std::vector<Expr>& shape, std::vector<DType> types,
                                   Formula formula, Location where) {
  return new_definition(std::move(name), shape, std::move(types), std::move(formula), where,
                        [](Definition& definition) { definition.is_hoisted = true; });
}

void check_is_readable(const Tensor& tensor, Location where) {
  if (!tensor->formula.is<Formula::States>()) return;
  refuse(where, {.cause = tensor.name() + " is the storage of a recurrence, and cannot be read",
                 .hint = "use the results of recur, with .keep_rounds = true for those of every round"});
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

}  // namespace taut::detail
