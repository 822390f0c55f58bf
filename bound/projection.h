// Carries the guards of reads over to their producer.
#pragma once

#include <functional>
#include <vector>

#include "bound/plan.h"

namespace taut::detail {

// Whether the data that an expression reads is there by the time that a stage is computed.
using ReadyTest = std::function<bool(const Expr&)>;

// Restates the guards of a run's accesses over its coordinates, so that the stage skips what they skip. A guard
// that cannot be restated is relaxed or dropped: the stage may do more than its readers need, never less.
std::vector<Expr> project_guards(const Run& run, size_t outer, const Facts& facts, const ReadyTest& is_ready);

// The conditions on sizes under which any of these accesses happens. They are for a stage that cannot skip single
// points, and need not run at all for a reader that turns out to be empty.
std::vector<Expr> guards_on_sizes(const std::vector<const Access*>& accesses);

}  // namespace taut::detail
