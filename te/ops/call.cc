#include "te/ops/call.h"

#include <ranges>

#include "runtime/refuse.h"
#include "te/ops/open_sizes.h"
#include "te/tensor/operator.h"

namespace taut::op {

using detail::OpenSizes;

Call::Call(std::string_view name, const std::vector<Tensor>& inputs, Location where) : name_(name), where_(where) {
  for (const Tensor& input : inputs) add_input(input, {});
}

Tensor Call::add_input(const Input& input, DType like) {
  if (input.tensor.defined()) return inputs_.emplace_back(input.tensor);
  if (!input.scalar.defined()) refuse("an input is null", "assign to it first");
  // The two sides of a select get one type by the usual rules, which refuse 300 beside a u8, say.
  const bool is_flag = input.scalar.dtype() == DType::boolean;
  const Expr value = is_flag ? input.scalar : select(Operand(true, where_), input.scalar, taut::cast(like, 0));
  return inputs_.emplace_back(full({}, value, value.dtype(), where_));
}

void Call::refuse(const std::string& cause, const std::string& hint) const {
  std::string inputs;
  for (const Tensor& input : inputs_) {
    inputs += fmt::format("{}{}: {}", inputs.empty() ? "inputs: " : ", ", input.name(), detail::type_text(input));
  }
  detail::refuse(where_, {fmt::format("{}: {}", name_, cause), inputs, hint});
}

void Call::expect(Kind kind, const Tensor& tensor) const {
  const DType type = tensor.dtype();
  const auto demand = [&](bool holds, std::string_view wanted) {
    if (holds) return;
    refuse(fmt::format("{} must hold {}, but is of type {}", tensor.name(), wanted, type), "convert it with op::cast");
  };
  switch (kind) {
    case Kind::any: return;
    case Kind::numbers: return demand(type != DType::boolean, "numbers");
    case Kind::integers: return demand(is_integer(type), "integers");
    case Kind::short_integers: return demand(is_integer(type) && byte_size(type) <= 2, "integers of 8 or 16 bits");
    case Kind::floats: return demand(is_float(type), "floats");
    case Kind::bits: return demand(!is_float(type), "integers or booleans");
    case Kind::booleans: return demand(type == DType::boolean, "booleans");
  }
}

DType Call::common_type(DType a, DType b) const {
  if (widens(b, a)) return a;
  if (widens(a, b)) return b;
  refuse(fmt::format("{} and {} do not mix", a, b), "convert one of them with op::cast");
}

int Call::axis(int64_t axis, int rank) const {
  if (axis < -rank || axis >= rank) {
    refuse(fmt::format("there is no axis {} at rank {}", axis, rank),
           rank == 0 ? "add one with op::expand_dims" : fmt::format("choose one from {} to {}", -rank, rank - 1));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<bool> Call::axes(const std::vector<int64_t>& axes, int rank) const {
  std::vector<bool> flags(rank);
  for (const int64_t given : axes) {
    const int d = axis(given, rank);
    if (flags[d]) refuse(fmt::format("axis {} is named twice", d), "name it once");
    flags[d] = true;
  }
  return flags;
}

Expr Call::integer(const Expr& e) const {
  if (!e.defined() || !is_integer(e.dtype())) refuse("a size is null or no integer", "give a number or a size_var");
  if (e->op == detail::Op::constant && !e.as_int()) {
    refuse(fmt::format("{} does not fit in i64", e), "check the number");
  }
  return detail::as_index(e, "a size", where_);
}

Tuple Call::integers(const Shape& shape) const {
  Tuple all;
  for (const Expr& e : shape.extents) all.push_back(integer(e));
  return all;
}

void Call::expect(const Expr& condition, const std::string& message, const Tuple& details, const std::string& hint) {
  const std::optional<double> holds = as_number(condition);
  if (holds == 0 || (!holds && OpenSizes::decide(condition) == false)) {
    refuse(detail::fill_in(message, detail::Printer()(details)), hint);
  }
  if (!holds) undecided_.push_back({condition, message, details});
}

Expr Call::same_extent(const Expr& a, const Expr& b, std::string_view what) {
  if (a.same_as(b)) return a;
  expect(a == b, fmt::format("{} are {{}} and {{}}", what), {a, b}, "make them equal");
  return b.as_int() ? b : a;  // Later operators can do more with a constant.
}

namespace {

constexpr auto no_broadcast = "the shapes do not broadcast: two extents are {} and {}";

// Of two extents that broadcast.
Expr common_extent(Call& call, const Expr& a, const Expr& b) {
  if (a.same_as(b)) return a;
  const Expr a_stretches = OpenSizes::stretches(a, b);
  const Expr b_stretches = OpenSizes::stretches(b, a);
  call.expect(a_stretches || b_stretches || a == b, no_broadcast, {a, b}, "make them equal");
  // Later operators can do more with a constant.
  if (detail::is_false(b_stretches) && (b.as_int() || !detail::is_false(a_stretches))) return b;
  return select(a_stretches, b, a);
}

}  // namespace

Tuple Call::broadcast(const Tuple& a, const Tuple& b) {
  if (a.size() < b.size()) return broadcast(joined({Tuple(b.size() - a.size(), integer(1)), a}), b);
  Tuple shape = a;
  // The last axes line up. Outside a model only the constant 1 stretches, and not a size that happens to be 1.
  for (size_t d = 0; d < b.size(); ++d) {
    Expr& extent = shape[a.size() - b.size() + d];
    if (b[d].as_int() == 1) continue;
    extent = extent.as_int() == 1 ? b[d] : common_extent(*this, extent, b[d]);
  }
  return shape;
}

void Call::expect_broadcast(const Tuple& from, const Tuple& to) {
  if (from.size() > to.size()) {
    refuse(fmt::format("{} does not broadcast to {}", detail::shape_text(from), detail::shape_text(to)),
           "drop its leading axes with op::squeeze");
  }
  for (size_t d = 0; d < from.size(); ++d) {
    if (from[d].as_int() == 1) continue;
    const Expr& extent = to[to.size() - from.size() + d];
    if (from[d].same_as(extent)) continue;
    expect(OpenSizes::stretches(from[d], extent) || from[d] == extent, no_broadcast, {from[d], extent},
           "make them equal");
  }
}

Expr Call::require(const Expr& condition, const Expr& value, const std::string& message, const Tuple& details) const {
  return taut::require(Operand(condition, where_), value, detail::escape_braces(name_) + ": " + message, details);
}

Expr Call::checked(Expr value) const {
  // The first expectation ends up outermost, and so is the first to be tested.
  for (const auto& [condition, message, details] : std::views::reverse(undecided_)) {
    value = require(condition, value, message, details);
  }
  return value;
}

Tensor Call::compute(const Tuple& shape, const Element& element, std::string_view part) const {
  return taut::compute(shape, element, part.empty() ? name_ : fmt::format("{}.{}", name_, part), where_);
}

Tensor Call::define(const TypedAttributes& attributes, const std::function<Tensor()>& body) const {
  return define_results(attributes, [&] { return std::vector{body()}; })[0];
}

Tensor Call::define(const TypedAttributes& attributes, const Tuple& shape, const Element& element) const {
  return define(attributes, [&] { return compute(shape, [&](const Tuple& i) { return checked(element(i)); }); });
}

std::vector<Tensor> Call::define_results(const TypedAttributes& attributes,
                                         const std::function<std::vector<Tensor>()>& body) const {
  return detail::define_typed_operator({name_, inputs_, attributes}, body, where_);
}

void expect_index_type(Call& call, DType type, const Expr& extent) {
  if (!is_integer(type)) call.refuse(fmt::format("the index type {} is no integer type", type), "use i32 or i64");
  if (byte_size(type) == 8) return;
  call.expect(extent - 1 <= highest(type), fmt::format("an axis of extent {{}} is too long for {}", type), {extent},
              "use a wider index type");
}

std::vector<int64_t> one_per_spatial_axis(const Call& call, std::string_view name, std::vector<int64_t> given,
                                          size_t rank, int64_t least) {
  if (given.empty()) given.assign(rank, least);
  if (given.size() != rank || std::ranges::min(given) < least || std::ranges::max(given) > INT32_MAX) {
    call.refuse(fmt::format("`{}` is {}", name, detail::shape_text(Shape(given).extents)),
                fmt::format("give {} numbers from {} to {}, or none", rank, least, INT32_MAX));
  }
  return given;
}

std::string element_message(const Tensor& tensor) {
  std::string fields;
  for (int d = 0; d < tensor.rank(); ++d) fields += d == 0 ? "{}" : ", {}";
  return fmt::format("{}({})", detail::escape_braces(tensor.name()), fields);
}

Expr broadcast_read(const Tensor& tensor, const Tuple& index) {
  Tuple own = part_of(index, index.size() - tensor.rank(), index.size());
  for (int d = 0; d < tensor.rank(); ++d) own[d] = OpenSizes::index_along(tensor.shape()[d], own[d]);
  return tensor(own);
}

Tensor reduction(const Call& call, const Tuple& shape, const std::vector<bool>& reduced,
                 const ReductionOptions& options, const ReductionBody& body, std::string_view part) {
  Tuple kept;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (!reduced[d] || options.keep_dims) kept.push_back(reduced[d] ? 1 : shape[d]);
  }
  const auto element = [&](const Tuple& i) {
    Tuple index;
    std::vector<Axis> axes;
    for (size_t d = 0; d < shape.size(); ++d) {
      if (reduced[d]) {
        axes.push_back(reduce_axis(shape[d], fmt::format("k{}", d)));
        index.push_back(axes.back());
      } else {
        index.push_back(i[options.keep_dims ? d : d - axes.size()]);
      }
    }
    return body(index, axes);
  };
  return call.compute(kept, element, part);
}

}  // namespace taut::op
