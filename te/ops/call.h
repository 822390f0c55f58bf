// What the operators have in common: checking their arguments, and naming their stages.
#pragma once

#include <taut/operator.h>
#include <taut/ops.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "te/expr/print.h"
#include "te/expr/typing.h"

namespace taut::op {

using detail::ceil_div;
using detail::product_of;
using detail::widens;

using Element = std::function<Expr(const Tuple& index)>;

enum class Kind : uint8_t { any, numbers, integers, floats, booleans };

// One call of an operator. Its errors, now and when the kernel runs, name the operator and the caller's line.
class Call {
 public:
  Call(std::string_view name, const std::vector<Tensor>& inputs, Location where);

  // Adds an input. A number becomes a scalar tensor of the type `like`.
  Tensor add_input(const Input& input, DType like);

  [[noreturn]] void refuse(const std::string& cause, const std::string& hint) const;
  void expect(Kind kind, const Tensor& tensor) const;
  // The type to which both widen.
  DType common_type(DType a, DType b) const;
  // An axis counted from 0, and a set of them as one flag per axis.
  int axis(int64_t axis, int rank) const;
  std::vector<bool> axes(const std::vector<int64_t>& axes, int rank) const;
  // As i64.
  Expr integer(const Expr& e) const;
  Tuple integers(const Shape& shape) const;

  // A condition on sizes, with a message as for `require`. If it cannot be decided now, `checked` has it.
  void expect(const Expr& condition, const std::string& message, const Tuple& details, const std::string& hint);
  // The extent that two extents are expected to be.
  Expr same_extent(const Expr& a, const Expr& b, std::string_view what);
  Tuple broadcast(const Tuple& a, const Tuple& b);
  void expect_broadcast(const Tuple& from, const Tuple& to);

  Expr require(const Expr& condition, const Expr& value, const std::string& message, const Tuple& details) const;
  Expr checked(Expr value) const;

  // A stage, which is named after the operator and the part that it plays there.
  Tensor compute(const Tuple& shape, const Element& element, std::string_view part = {}) const;
  // The operator, as the stages that `body` defines or as one stage with `checked` elements.
  Tensor define(const Attributes& attributes, const std::function<Tensor()>& body) const;
  Tensor define(const Attributes& attributes, const Tuple& shape, const Element& element) const;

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

// That the type holds every position along an axis of this extent.
void expect_index_type(Call& call, DType type, const Expr& extent);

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

// The numbers of the flags that are set.
std::vector<int64_t> flagged(const std::vector<bool>& flags);
// The members from `begin` up to but without `end`.
Tuple part_of(const Tuple& whole, size_t begin, size_t end);
Tuple joined(std::initializer_list<Tuple> parts);
Tuple replaced(Tuple whole, size_t position, const Expr& member);

std::optional<double> as_number(const Expr& e);
Attribute attribute_of(const Expr& e);
Attribute attribute_of(const Tuple& integers);

}  // namespace taut::op
