// Turns the arguments of `scan` into a Formula.
#include <taut/scan.h>

#include "te/expr/print.h"
#include "te/expr/typing.h"
#include "te/tensor/definition.h"
#include "te/tensor/index_function.h"
#include "te/tensor/reduce.h"

namespace taut {

using namespace detail;

namespace {

// `extents` and `indices` are those of the scan, but for its own axis.
Expr starting_state(const Tensor& given, DType type, const std::vector<Expr>& extents, const std::vector<Expr>& indices,
                    const std::string& name, Location where) {
  if (!given.defined()) refuse(where, {.cause = "an initial state is null", .hint = "assign to it first"});
  Expr has_the_shape = boolean(given.shape().size() == extents.size());
  for (size_t d = 0; d < std::min(given.shape().size(), extents.size()); ++d) {
    has_the_shape = has_the_shape && Facts().simplify(given.shape()[d] == extents[d]);
  }
  const std::string cause = fmt::format("the initial state {} of {} has the shape {}, and should have {}", given.name(),
                                        name, shape_text(given.shape()), shape_text(extents));
  const Refusal refusal{.cause = cause, .hint = "give it the shape of the scan, without the scan's own axis"};
  if (is_false(has_the_shape)) refuse(where, refusal);
  const Expr checked = check(has_the_shape, {where, {.cause = escape_braces(cause), .hint = refusal.hint}});
  return select(checked, coerced(read(given, indices), type, where), 0);
}

template <class Result>
std::vector<Tensor> scan_results(const Shape& shape, int64_t axis, const Reducer& reducer,
                                 const IndexFunction<Result>& function, const ScanOptions& options, const Name& name,
                                 Location where) {
  std::string chosen = name_or(name, "scan", where);
  const std::vector<Expr> extents = checked_shape(chosen, shape.extents, where);
  const int64_t rank = std::ssize(extents);
  if (axis < -rank || axis >= rank) {
    refuse(where, {.cause = fmt::format("{} has rank {}, and so no axis {} to scan along", chosen, rank, axis),
                   .hint = "axes are numbered from 0"});
  }
  Formula::Scan scan{static_cast<int>(axis < 0 ? axis + rank : axis), options.reverse, {}, {}, boolean(true), {}};
  std::vector<Axis> axes = new_axes(extents.size());

  // Each step of an exclusive scan takes in the value of the step before it.
  std::vector<Expr> indices = as_exprs(axes);
  if (options.exclusive) {
    Expr& step = indices[scan.axis];
    step = options.reverse ? step + 1 : step - 1;
    scan.where = options.reverse ? step < extents[scan.axis] : 0 <= step;
  }
  for (const Expr& value : Tuple{call_on(function, indices, chosen, where)}) {
    scan.values.push_back(settled(value, where));
  }
  scan.combiner = combiner_for(reducer, scan.values, where);

  scan.initial = scan.combiner.identity;
  const std::vector<Tensor>& given = options.initial.all;
  if (!given.empty() && given.size() != scan.initial.size()) {
    refuse(where, {.cause = fmt::format("the state of {} has {} members, but there are {} initial tensors", chosen,
                                        scan.initial.size(), given.size()),
                   .hint = "give one for each member"});
  }
  std::vector<Expr> other_extents = extents;
  other_extents.erase(other_extents.begin() + scan.axis);
  indices.erase(indices.begin() + scan.axis);
  for (size_t k = 0; k < given.size(); ++k) {
    scan.initial[k] = starting_state(given[k], scan.values[k]->type, other_extents, indices, chosen, where);
  }

  std::vector<DType> types;
  for (const Expr& result : scan.combiner.finish) types.push_back(result->type);
  return define(std::move(chosen), extents, std::move(types), {std::move(axes), std::move(scan)}, where);
}

}  // namespace

Tensor scan(const Shape& shape, int64_t axis, const Reducer& reducer, const IndexFunction<Expr>& value,
            const ScanOptions& options, const Name& name, Location where) {
  const std::vector<Tensor> results = scan_results(shape, axis, reducer, value, options, name, where);
  if (results.size() != 1) {
    refuse(where, {.cause = fmt::format("the reducer has {} results", results.size()), .hint = "use scan_tuple"});
  }
  return results[0];
}

std::vector<Tensor> scan_tuple(const Shape& shape, int64_t axis, const Reducer& reducer,
                               const IndexFunction<Tuple>& values, const ScanOptions& options, const Name& name,
                               Location where) {
  return scan_results(shape, axis, reducer, values, options, name, where);
}

}  // namespace taut
