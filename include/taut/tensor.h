// Tensors: what to compute.
#pragma once

#include <taut/array.h>
#include <taut/expr.h>
#include <taut/reduce.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// An input, or the immutable definition of an array of values.
class Tensor : public detail::Handle<const detail::Definition> {
 public:
  Tensor() = default;
  Tensor(std::shared_ptr<const detail::Definition> definition, int result)
      : Handle(std::move(definition)), result_(result) {}

  /// The shape, type and name that it was defined with. Each extent is an i64.
  const std::vector<Expr>& shape() const;
  int rank() const;
  DType dtype() const;
  const std::string& name() const;
  /// The axes of its definition, which are the loops that a Stage starts with.
  Axis axis(int64_t d, Location where = Location::current()) const;
  Axis reduce_axis(int64_t d, Location where = Location::current()) const;
  /// Its place among the tensors that were defined together; 0 for one that stands alone.
  int result() const { return result_; }

  /// The element at these indices.
  Expr operator()(const std::vector<Expr>& indices = {}, Location where = Location::current()) const;
  Expr operator()(std::initializer_list<Expr> indices, Location where = Location::current()) const {
    return (*this)(std::vector<Expr>(indices), where);
  }
  template <std::convertible_to<Expr>... Rest>
  Expr operator()(const Operand& first, const Rest&... rest) const {
    return (*this)(std::vector<Expr>{first.expr, Expr(rest)...}, first.where);
  }

  /// Whether both are the same result of the same definition.
  bool same_as(const Tensor& other) const { return Handle::same_as(other) && result_ == other.result_; }

 private:
  int result_ = 0;
};

namespace detail {

// A function of one Expr per axis, or of a vector of them, as the latter.
template <class Result>
struct IndexFunction {
  template <class F>
    requires(!std::same_as<F, IndexFunction>)
  IndexFunction(F function) {
    bind(std::move(function), std::index_sequence<>{});
  }

  template <class F, size_t... I>
  void bind(F function, std::index_sequence<I...> /*positions*/) {
    if constexpr (std::invocable<F&, decltype(void(I), std::declval<const Expr&>())...>) {
      arity = sizeof...(I);
      call = [function]([[maybe_unused]] const Tuple& i) mutable -> Result { return function(i[I]...); };
    } else if constexpr (sizeof...(I) < 12) {
      bind(std::move(function), std::make_index_sequence<sizeof...(I) + 1>{});
    } else {
      static_assert(std::invocable<F&, const Tuple&>, "take one Expr per axis, or one const std::vector<Expr>&");
      call = std::move(function);
    }
  }

  std::optional<size_t> arity;
  std::function<Result(const Tuple&)> call;
};

}  // namespace detail

/// An input. The shape `{}` is a scalar.
Tensor placeholder(const Shape& shape, DType type, const Name& name = {}, Location where = Location::current());

/// A tensor with a copy of these values built in.
Tensor constant(const Array& values, const Name& name = {}, Location where = Location::current());

/// A tensor defined per element. `element` takes one Expr per axis, or one `const std::vector<Expr>&`.
Tensor compute(const Shape& shape, const detail::IndexFunction<Expr>& element, const Name& name = {},
               Location where = Location::current());

/// Several tensors of one shape, computed and scheduled together as one stage.
std::vector<Tensor> compute_tuple(const Shape& shape, const detail::IndexFunction<Tuple>& elements,
                                  const Name& name = {}, Location where = Location::current());

/// One write of a scatter.
struct Update {
  std::vector<Expr> indices = {};
  Expr value = {};
};

/// How updates meet the elements that are there.
struct ScatterOptions {
  /// Combines the present element with the update's value. By default the value replaces it.
  std::function<Expr(Expr present, Expr value)> combine = {};
  /// `commutative` lets a schedule reorder the updates.
  Algebra algebra = Algebra::sequential;
};

/// `base` after one update for each point of `domain`, in row-major order. The domain's axes are the
/// result's `reduce_axis(d)`. An index out of range is an Error.
Tensor scatter(const Tensor& base, const Shape& domain, const detail::IndexFunction<Update>& update,
               const ScatterOptions& options = {}, const Name& name = {}, Location where = Location::current());

/// Fills `outputs` from `inputs`. The arrays are valid during the call only.
using ExternFunction = std::function<void(const std::vector<Array>& inputs, const std::vector<Array>& outputs)>;

/// Tensors of one shape, one per type, that a C++ function computes from whole arrays.
std::vector<Tensor> extern_stage(const Shape& shape, const std::vector<DType>& types, const std::vector<Tensor>& inputs,
                                 ExternFunction function, const Name& name = {}, Location where = Location::current());

/// How an extern stage gets its arrays.
struct ExternOptions {
  /// A kernel's argument comes as the caller's own view, with any strides. By default it comes as a dense copy then.
  bool takes_views = false;
};
std::vector<Tensor> extern_stage(const Shape& shape, const std::vector<DType>& types, const std::vector<Tensor>& inputs,
                                 const ExternOptions& options, ExternFunction function, const Name& name = {},
                                 Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
