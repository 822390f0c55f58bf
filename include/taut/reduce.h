// Reductions. One that is not the whole body of a `compute` gets a stage of its own, which `stages_of` gives.
#pragma once

#include <taut/expr.h>

#include <functional>
#include <optional>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// An axis to reduce over, from 0 or `begin` up to but without the end. The range may depend on data.
Axis reduce_axis(const Operand& extent, const Name& name = {});
Axis reduce_axis(const Operand& begin, const Operand& end, const Name& name = {});

/// What a schedule may do to the order in which a reducer meets its values.
enum class Algebra : uint8_t {
  sequential,   ///< Nothing: they come one by one, in the order of the axes.
  associative,  ///< Combine runs of neighbours first.
  commutative,  ///< Associative, and any order will do.
};

/// Several scalars that are reduced together.
using Tuple = std::vector<Expr>;

/// How to fold values into a state, which starts as the identity.
class Reducer : public detail::Handle<const detail::ReducerData> {
 public:
  using Handle::Handle;
  /// Taut takes your word for the algebra.
  Reducer(const Expr& identity, std::function<Expr(Expr state, Expr value)> combine,
          Algebra algebra = Algebra::sequential);

  /// A reducer of several values at once. `finish`, if given, turns the last state into the results.
  static Reducer of_tuples(Tuple identity, std::function<Tuple(const Tuple& state, const Tuple& value)> combine,
                           Algebra algebra = Algebra::sequential, std::function<Tuple(const Tuple& state)> finish = {});
};

/// Which values a reduction takes in, and in which types.
struct ReduceOptions {
  /// Only the values where this holds take part, and the others are not read.
  Expr where = {};
  /// The type of the state. By default the value's, or f32 for a sum of f16 or bf16.
  std::optional<DType> accumulator = {};
  /// The type to which the result is cast. By default `accumulator` if that is given, or else the value's.
  std::optional<DType> result = {};
};

/// Reduces `value` over the axes. With no values the result is the identity.
Expr sum(const Operand& value, const std::vector<Axis>& axes, const ReduceOptions& options = {});
Expr reduce_max(const Operand& value, const std::vector<Axis>& axes, const ReduceOptions& options = {});
Expr reduce_min(const Operand& value, const std::vector<Axis>& axes, const ReduceOptions& options = {});
Expr reduce(const Reducer& reducer, const Operand& value, const std::vector<Axis>& axes,
            const ReduceOptions& options = {});

/// Reduces several values at once. Its results share one stage.
Tuple reduce_tuple(const Reducer& reducer, const Tuple& values, const std::vector<Axis>& axes,
                   const ReduceOptions& options = {}, Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
