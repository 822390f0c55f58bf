// The functions that define tensors. Each turns its arguments into a Formula, which `define` checks.
#include <taut/tensor.h>

#include "runtime/array.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"
#include "te/expr/typing.h"
#include "te/tensor/definition.h"
#include "te/tensor/drafts.h"
#include "te/tensor/index_function.h"
#include "te/tensor/shared_constant.h"

namespace taut {

using namespace detail;

namespace {

std::vector<Expr> checked_indices(const Tensor& tensor, const std::vector<Expr>& indices, Location where) {
  check_is_readable(tensor, where);
  if (indices.size() != tensor.shape().size()) {
    refuse(where, {.cause = fmt::format("{} has rank {}, but is given {} indices", tensor.name(), tensor.rank(),
                                        indices.size()),
                   .state = fmt::format("shape of {}: {}", tensor.name(), shape_text(tensor.shape())),
                   .hint = "give one index per axis"});
  }
  std::vector<Expr> checked;
  for (const Expr& index : indices) checked.push_back(as_index(index, "an index", where));
  return checked;
}

// A body is some of the results of one reduction, or else plain values.
Formula formula_of(const Tuple& body, Location where) {
  const auto is_of_the_first = [&](const Expr& e) {
    return e.defined() && e->op == Op::reduce && e->symbol == body[0]->symbol;
  };
  if (body.empty() || !std::ranges::all_of(body, is_of_the_first)) {
    Formula::Map map;
    for (const Expr& value : body) map.values.push_back(settled(value, where));
    return {.body = map};
  }
  const Formula::Reduction& whole = body[0]->as<ReduceSymbol>().reduction;
  Formula::Reduction used = whole;
  used.combiner.finish.clear();
  for (const Expr& result : body) used.combiner.finish.push_back(whole.combiner.finish[result->payload]);
  return {.body = used};
}

template <class Result>
std::vector<Tensor> compute_results(const Shape& shape, const IndexFunction<Result>& function, const Name& name,
                                    Location where) {
  std::string chosen = name_or(name, "compute", where);
  const std::vector<Expr> extents = checked_shape(chosen, shape.extents, where);
  std::vector<Axis> axes = new_axes(extents.size());
  const Tuple body{call_on(function, as_exprs(axes), chosen, where)};
  Formula formula = formula_of(body, where);
  formula.axes = std::move(axes);
  std::vector<DType> types;
  for (const Expr& result : body) types.push_back(result->type);
  return define(std::move(chosen), extents, std::move(types), std::move(formula), where);
}

}  // namespace

const std::vector<Expr>& Tensor::shape() const { return (*this)->shape; }
int Tensor::rank() const { return static_cast<int>(shape().size()); }
DType Tensor::dtype() const { return (*this)->types.at(result_); }
const std::string& Tensor::name() const { return (*this)->names.at(result_); }

Axis Tensor::axis(int64_t d, Location where) const { return (*this)->formula.axis(d, name(), where); }
Axis Tensor::reduce_axis(int64_t d, Location where) const { return (*this)->formula.reduce_axis(d, name(), where); }

Expr Tensor::operator()(const std::vector<Expr>& indices, Location where) const {
  return read(*this, checked_indices(*this, indices, where));
}

Tensor placeholder(const Shape& shape, DType type, const Name& name, Location where) {
  return define(name_or(name, "input", where), shape.extents, {type}, {.axes = new_axes(shape.extents.size())},
                where)[0];
}

Tensor constant(const Array& values, const Name& name, Location where) {
  return constant_sharing(copy_of(values, where), name, where);
}

Tensor detail::constant_sharing(const Array& values, const Name& name, Location where) {
  require_in_cpu_memory(values, where);
  const Shape shape = values.shape();
  const Formula formula{new_axes(shape.extents.size()), Formula::Constant{values}};
  return define(name_or(name, "constant", where), shape.extents, {values.dtype()}, formula, where)[0];
}

Tensor compute(const Shape& shape, const IndexFunction<Expr>& element, const Name& name, Location where) {
  return compute_results(shape, element, name, where)[0];
}

std::vector<Tensor> compute_tuple(const Shape& shape, const IndexFunction<Tuple>& elements, const Name& name,
                                  Location where) {
  return compute_results(shape, elements, name, where);
}

Tensor scatter(const Tensor& base, const Shape& domain, const IndexFunction<Update>& update,
               const ScatterOptions& options, const Name& name, Location where) {
  std::string chosen = name_or(name, "scatter", where);
  const DType type = base.dtype();
  std::vector<Axis> axes = new_axes(base.shape().size());
  std::vector<ReduceRange> ranges;
  std::vector<Expr> point;
  for (const Expr& extent : checked_shape("the domain of " + chosen, domain.extents, where)) {
    ranges.push_back({taut::reduce_axis(extent, fmt::format("u{}", point.size())), integer(0), extent});
    point.push_back(ranges.back().axis);
  }
  const Update write = call_on(update, point, "the domain of " + chosen, where);
  const std::vector<Expr> targets = checked_indices(base, write.indices, where);
  const Expr written = coerced(write.value, type, where);
  const Expr present = new_variable("present", type);
  const Expr value = new_variable("value", type);
  const Expr next = options.combine ? coerced(options.combine(present, value), type, where) : value;
  // Without a function the last update of an element wins, so their order matters whatever the options say.
  const Combiner combiner{.state = {present},
                          .incoming = {value},
                          .combine = {next},
                          .finish = {present},
                          .algebra = options.combine ? options.algebra : Algebra::sequential};
  return define(std::move(chosen), base.shape(), {type},
                {std::move(axes), Formula::Scatter{base, ranges, targets, {written}, combiner}}, where)[0];
}

std::vector<Tensor> extern_stage(const Shape& shape, const std::vector<DType>& types, const std::vector<Tensor>& inputs,
                                 ExternFunction function, const Name& name, Location where) {
  return extern_stage(shape, types, inputs, ExternOptions(), std::move(function), name, where);
}

std::vector<Tensor> extern_stage(const Shape& shape, const std::vector<DType>& types, const std::vector<Tensor>& inputs,
                                 const ExternOptions& options, ExternFunction function, const Name& name,
                                 Location where) {
  if (!function || !std::ranges::all_of(inputs, &Tensor::defined)) {
    refuse(where, {.cause = "extern_stage is given a null function or input", .hint = "assign to it first"});
  }
  for (const Tensor& input : inputs) check_is_readable(input, where);
  if (!options.takes_views) function = on_dense_arrays(std::move(function));
  const Formula formula{new_axes(shape.extents.size()), Formula::Extern{inputs, std::move(function)}};
  return define(name_or(name, "extern", where), shape.extents, types, formula, where);
}

}  // namespace taut
