// The one test that keeps folding and simplifying from losing an effect.
//
// Their rules reason about values alone: x * 0 is 0. If x holds a check, that rule would turn a kernel that must throw
// into one that gives a number. So no rule looks out for this itself. `make` and `Facts::simplify` put the result of
// each to this test, and leave the node as it was if the test fails.
#pragma once

#include <functional>

#include "te/expr/node.h"

namespace taut::detail {

// Whether evaluating `after` is sure to have the effects of evaluating `before`, lazily or eagerly. `matters` says of
// a part of `before` whether it holds an effect that must stay.
//
// What cannot happen may go: the side that a constant condition does not take, an effect whose guard is false, and a
// check whose condition is true.
bool keeps_effects(const Node& before, const Expr& after, const std::function<bool(const Expr&)>& matters);

}  // namespace taut::detail
