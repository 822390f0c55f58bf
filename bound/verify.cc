// Proves a plan's regions with isl. Nothing here asks the simplifier or the intervals that made them.
#include <fmt/ranges.h>
#include <taut/explain.h>

#include <ostream>
#include <unordered_set>

#include "bound/exact.h"
#include "te/expr/print.h"

namespace taut {
namespace detail {
namespace {

struct Claim {
  Expr condition;
  std::string failure;  // What it would mean for the condition to be false.
};

Expr within(const Expr& e, const Expr& begin, const Expr& end) {
  return make(Op::logical_and, {make(Op::le, {begin, e}), make(Op::lt, {e, end})});
}

std::string read_text(const Access& access) {
  return fmt::format("{}({}) in {}", tensor_of(access.read).name(), fmt::join(indices_of(access.read), ", "),
                     access.level.nest->realization->stage->name());
}

std::string point_text(const std::vector<std::pair<Expr, int64_t>>& point) {
  Printer print;
  std::string text;
  for (const auto& [variable, value] : point) {
    text += fmt::format("{} {} = {}", text.empty() ? " at" : ",", print(variable), value);
  }
  return text;
}

// What a point of a run must meet for the stage to compute it. Over the run's coordinates.
std::vector<Claim> claims_to_be_computed(const Run& run, const StageData& stage) {
  std::vector<Claim> claims;
  for (const Dim& dim : run.dims) {
    claims.push_back({within(dim.coordinate, dim.origin, make(Op::add, {dim.origin, dim.size})),
                      fmt::format("leaves the region on axis {}", dim.axis)});
    const std::string skipped = fmt::format("leaves the computed part of axis {}", dim.axis);
    if (dim.first.defined()) claims.push_back({make(Op::le, {dim.first, dim.coordinate}), skipped});
    if (dim.last.defined()) claims.push_back({make(Op::le, {dim.coordinate, dim.last}), skipped});
  }
  for (size_t axis = 0; axis < run.indices.size(); ++axis) {
    claims.push_back({within(run.indices[axis], integer(0), stage.definition->shape[axis]),
                      fmt::format("leaves the tensor on axis {}", axis)});
  }
  for (const Expr& guard : run.guards) claims.push_back({guard, fmt::format("is skipped by the guard {}", guard)});
  return claims;
}

std::vector<Claim> claims_of(const Run::Use& use, const Run& run, const StageData& stage) {
  std::vector<Claim> claims;
  const std::vector<Expr> written = indices_of(use.access->written);
  for (size_t axis = 0; axis < written.size(); ++axis) {
    claims.push_back(
        {make(Op::eq, {run.indices[axis], written[axis]}), fmt::format("finds another element on axis {}", axis)});
  }
  std::ranges::move(claims_to_be_computed(run, stage), std::back_inserter(claims));

  ExprMap coordinates;
  for (size_t d = 0; d < run.dims.size(); ++d) coordinates.emplace(run.dims[d].coordinate, use.coordinates[d]);
  Rewriter at_use = substitution(std::move(coordinates));
  for (Claim& claim : claims) claim.condition = at_use(claim.condition);
  return claims;
}

class Verifier {
 public:
  explicit Verifier(const VerifyOptions& options) : operation_limit_(options.operation_limit) {}

  Verification operator()(const Plan& plan) && {
    for (const Realization& realization : plan.realizations) {
      if (!realization.stage->is_input()) verify_region(realization);
    }
    for (const Realization& realization : plan.realizations) {
      for (const Nest& nest : realization.nests) {
        for (const Access& access : nest.accesses) {
          if (served_.contains(&access) || plan.schedule.stage_of(tensor_of(access.read)).is_input()) continue;
          result_.counterexamples.push_back(read_text(access) + " is served by no region");
        }
      }
    }
    return std::move(result_);
  }

 private:
  void verify_region(const Realization& realization) {
    const RegionData& region = realization.region;
    for (size_t r = 0; r < region.runs.size(); ++r) {
      const Run& run = region.runs[r];
      for (const Run::Use& use : run.uses) {
        served_.insert(use.access);
        const std::vector<Claim> claims = claims_of(use, run, *realization.stage);
        if (prove(use.access->context, claims, read_text(*use.access))) ++result_.proved_reads;
      }
      verify_offset(realization, run, region.offsets[r]);
    }
  }

  void verify_offset(const Realization& realization, const Run& run, const Expr& offset) {
    Context context = realization.computed.context();
    ExprMap coordinates;
    for (const Dim& dim : run.dims) {
      const Expr step = new_variable(dim.coordinate->symbol->name);
      context.loops.push_back({step, dim.size});
      coordinates.emplace(dim.coordinate, make(Op::add, {dim.origin, step}));
    }
    Rewriter at_step = substitution(std::move(coordinates));
    for (const auto& [condition, failure] : claims_to_be_computed(run, *realization.stage)) {
      if (!condition->has_effect) context.guards.push_back(at_step(condition));
    }
    prove(context, {{within(at_step(offset), integer(0), realization.region.elements), "leaves its buffer"}},
          "an element of " + realization.stage->name());
  }

  // Notes the first claim that fails, or else the first that is undecided.
  bool prove(const Context& context, const std::vector<Claim>& claims, const std::string& subject) {
    std::vector<Expr> conditions;
    for (const Claim& claim : claims) conditions.push_back(claim.condition);
    if (decide(context, conjunction(conditions), operation_limit_).answer == Answer::yes) return true;

    std::string doubt;
    for (const auto& [condition, failure] : claims) {
      const auto [answer, counterexample] = decide(context, condition, operation_limit_);
      if (answer == Answer::no) {
        result_.counterexamples.push_back(fmt::format("{} {}{}", subject, failure, point_text(counterexample)));
        return false;
      }
      if (answer == Answer::yes || !doubt.empty()) continue;
      doubt = fmt::format(
          "whether {} {}: {}", subject, failure,
          answer == Answer::not_affine ? "it depends on data or is not affine" : "isl ran out of operations");
    }
    if (!doubt.empty()) result_.undecided.push_back(doubt);
    return doubt.empty();
  }

  int64_t operation_limit_;
  std::unordered_set<const Access*> served_;
  Verification result_;
};

}  // namespace
}  // namespace detail

Verification verify_bounds(const Bounds& bounds, const VerifyOptions& options) {
  return detail::Verifier(options)(*bounds.shared());
}

Verification verify_bounds(const Schedule& schedule, const VerifyOptions& options) {
  return verify_bounds(infer_bound(schedule), options);
}

std::ostream& operator<<(std::ostream& out, const Verification& verification) {
  out << fmt::format("{} {} proved\n", verification.proved_reads, verification.proved_reads == 1 ? "read" : "reads");
  for (const std::string& line : verification.counterexamples) out << "counterexample: " << line << '\n';
  for (const std::string& line : verification.undecided) out << "undecided: " << line << '\n';
  return out;
}

}  // namespace taut
