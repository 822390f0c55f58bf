// What the operators have in common: checking their arguments, and naming their stages. Each has this outline:
//
//   Call call("tile", {x}, where);                        the name and the inputs
//   call.expect(count >= 0, "...", {count}, "...");       refused now, or else checked by the kernel
//   return call.define(attributes, shape, element);       one stage, which is the operator's result
#pragma once

#include <taut/operator.h>
#include <taut/ops.h>
#include <taut/scan.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "te/expr/print.h"
#include "te/expr/typing.h"
#include "te/ops/tuples.h"
#include "te/tensor/operation.h"

namespace taut::op {

using detail::as_number;
using detail::ceil_div;
using detail::product_of;
using detail::typed_operation;
using detail::TypedAttributes;
using detail::TypedOperation;
using detail::widens;

// Gives the element of a stage at an index.
using Element = std::function<Expr(const Tuple& index)>;

// What an input's elements must be.
enum class Kind : uint8_t { any, numbers, integers, short_integers, floats, booleans, bits };

// One call of an operator. Its errors, now and when the kernel runs, name the operator and the caller's line.
class Call {
 public:
  Call(std::string_view name, const std::vector<Tensor>& inputs, Location where);

  // Adds an input. A number becomes a scalar tensor of the type `like`.
  Tensor add_input(const Input& input, DType like);

  // The Error lists the inputs, with their types and shapes.
  [[noreturn]] void refuse(const std::string& cause, const std::string& hint) const;
  void expect(Kind kind, const Tensor& tensor) const;
  // The type to which both widen.
  DType common_type(DType a, DType b) const;
  // An axis counted from 0, and a set of them as one flag per axis.
  int axis(int64_t axis, int rank) const;
  std::vector<bool> axes(const std::vector<int64_t>& axes, int rank) const;
  // As i64. A constant that does not fit is refused.
  Expr integer(const Expr& e) const;
  Tuple integers(const Shape& shape) const;

  // A condition on sizes, with a message as for `require`. If it cannot be decided now, `checked` has it.
  void expect(const Expr& condition, const std::string& message, const Tuple& details, const std::string& hint);
  // The extent that two extents are expected to be.
  Expr same_extent(const Expr& a, const Expr& b, std::string_view what);
  // The shape to which two shapes broadcast, and the expectation that one stretches to the other.
  Tuple broadcast(const Tuple& a, const Tuple& b);
  void expect_broadcast(const Tuple& from, const Tuple& to);

  // `taut::require`, in the operator's name.
  Expr require(const Expr& condition, const Expr& value, const std::string& message, const Tuple& details) const;
  // `value`, behind a run-time check of each expectation that could not be decided.
  Expr checked(Expr value) const;

  // A stage, which is named after the operator and the part that it plays there.
  Tensor compute(const Tuple& shape, const Element& element, std::string_view part = {}) const;
  // The operator, as the stages that `body` defines or as one stage with `checked` elements.
  Tensor define(const TypedAttributes& attributes, const std::function<Tensor()>& body) const;
  Tensor define(const TypedAttributes& attributes, const Tuple& shape, const Element& element) const;
  std::vector<Tensor> define_results(const TypedAttributes& attributes,
                                     const std::function<std::vector<Tensor>()>& body) const;

 private:
  struct Expectation {
    Expr condition;
    std::string message;
    Tuple details;
  };

  std::string name_;
  std::vector<Tensor> inputs_;
  Location where_;
  std::vector<Expectation> undecided_;
};

// Expects that the type holds every position along an axis of this extent.
void expect_index_type(Call& call, DType type, const Expr& extent);

// An option that has `rank` entries, or none, which stands for `least` in each.
std::vector<int64_t> one_per_spatial_axis(const Call& call, std::string_view name, std::vector<int64_t> given,
                                          size_t rank, int64_t least);

// "x({}, {})": names an element in the message of a `require`.
std::string element_message(const Tensor& tensor);

// The element of `tensor` that broadcasts to this index.
Expr broadcast_read(const Tensor& tensor, const Tuple& index);

// A stage that reduces the flagged axes of a shape. `body` gets an index into that shape, and the reduction axes.
using ReductionBody = std::function<Expr(const Tuple& index, const std::vector<Axis>& axes)>;
Tensor reduction(const Call& call, const Tuple& shape, const std::vector<bool>& reduced,
                 const ReductionOptions& options, const ReductionBody& body, std::string_view part = {});

// Whether an integer is a value of this type too.
Expr fits(const Expr& value, DType type);

// The type to compute in: f32 for f16 and bf16.
constexpr DType working_type(DType type) { return is_float(type) && type != DType::f64 ? DType::f32 : type; }
inline Expr widened(const Expr& e) { return taut::cast(working_type(e.dtype()), e); }
// One term of a sum of products whose result has this type.
inline Expr product_in(DType type, const Expr& a, const Expr& b) {
  return taut::cast(working_type(type), a) * taut::cast(working_type(type), b);
}

}  // namespace taut::op
