// What verify_bounds asks isl to prove.
#pragma once

#include <string>
#include <vector>

#include "bound/plan.h"

namespace taut::detail {

struct Claim {
  Expr condition;
  std::string failure;  // What it would mean for the condition to be false. It follows the subject in a sentence.
};

// Claims that must hold at every point of a context, its window guards aside.
struct Obligation {
  std::string subject;
  Context context;
  std::vector<Claim> claims = {};
};

// begin <= e < end
Expr within(const Expr& e, const Expr& begin, const Expr& end);
// Whether a value lies in a dim, and between its edges.
Expr is_needed(const Expr& value, const Dim& dim);

// What a point of a run must meet for the stage to compute it, or to have it from an earlier iteration. Over the
// run's coordinates.
std::vector<Claim> claims_to_be_computed(const Run& run, const StageData& stage);

// Adds loops and guards to a context that go over those points, and gives each coordinate's value. It takes the run
// of the iteration in which the loops around the stage have the values in `iteration`, if they are not the context's.
ExprMap add_points_of(const Run& run, const StageData& stage, const ExprMap& iteration, Context& context);

// That each point which a run's window skips is in the buffer. `offset` is the run's.
std::vector<Obligation> obligations_of_window(const Realization& realization, const Run& run, const Expr& offset);

}  // namespace taut::detail
