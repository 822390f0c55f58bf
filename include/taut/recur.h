// Recurrences: a body of stages that runs round after round, each time on the states that the last round left.
#pragma once

#include <taut/scan.h>

#include <functional>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// Defines one round. It is given the round's number, from 0, and the states, and returns the next states.
using RoundFunction = std::function<Tensors(Expr t, const std::vector<Tensor>& state)>;

/// What a recurrence gives beside its last states, and when it stops.
struct RecurOptions {
  /// For each tensor that the body returns there is one more result, with its value in every round along a new first
  /// axis of extent `steps`. The body may then return further tensors after the states. Rounds not run leave zeros.
  bool keep_rounds = false;
  /// No round starts from states for which this is true. The last result is then the number of rounds run, as an i64.
  std::function<Expr(const std::vector<Tensor>& state)> until = {};
};

/// The states after `steps` rounds of `body`, starting from `initial`. `steps` may be symbolic. The body is called
/// once, and the stages that it defines are scheduled like any others.
std::vector<Tensor> recur(const Operand& steps, const Tensors& initial, const RoundFunction& body,
                          const RecurOptions& options = {}, const Name& name = {},
                          Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
