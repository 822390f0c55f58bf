// Reads that lie close together share a run, and distant ones get a run each.
//
//   P(x) + P(x + 1) + P(x + 1000), x = 8 * o + i    takes runs of 9 and of 8, where one run would take 1,008
#include "bound/runs.h"

#include "bound/run_builder.h"
#include "bound/stack_runs.h"
#include "bound/sweeps.h"
#include "bound/tighten.h"
#include "bound/unread_points.h"

namespace taut::detail {
namespace {

// Trying each read with each run is quadratic. So the tries have an allowance, counted in the reads that they lay out,
// and the reads that are left after that get a run each.
constexpr int64_t allowance_for_joining = 40'000;
constexpr int64_t fixed_cost_of_a_try = 12;
constexpr size_t most_reads_always_tried_apart = 256;

// Each access joins the runs that it costs nothing to join.
std::vector<RunCandidate> separate_runs(const RunRequest& request, RunBuilder& builder) {
  std::vector<RunCandidate> runs;
  int64_t allowance = allowance_for_joining;
  for (const Access* access : request.accesses) {
    RunCandidate grown = builder.build(std::array{access});
    // A run that has grown may now reach another.
    for (auto other = runs.begin(); other != runs.end() && allowance > 0;) {
      std::vector<const Access*> both;
      for (const RunCandidate* part : {&*other, &grown}) {
        for (const Run::Use& use : part->run.uses) both.push_back(use.access);
      }
      allowance -= std::ssize(both) + fixed_cost_of_a_try;
      RunCandidate joined = builder.build(both);
      const int64_t least_gain = joined.is_searched && !other->is_searched && !grown.is_searched ? 1 : 0;
      if (access->facts.proves_at_most(joined.size() + least_gain, other->size() + grown.size())) {
        grown = std::move(joined);
        other = runs.erase(other);
      } else {
        ++other;
      }
    }
    runs.push_back(std::move(grown));
  }
  return runs;
}

// Very many reads stay in one run, if that takes no more than a run for each would.
bool are_worth_trying_apart(const RunRequest& request, const RunCandidate& together, RunBuilder& builder) {
  const Accesses accesses = request.accesses;
  if (accesses.size() == 1 || request.most_runs == only_the_box) return false;
  if (accesses.size() <= most_reads_always_tried_apart) return true;
  Sum apart;
  for (const Access* access : accesses) {
    apart = apart + Sum::of(builder.build(std::array{access}).size());
    if (accesses[0]->facts.proves_at_most(together.size(), apart.expr())) return false;
  }
  return true;
}

Expr total_size(const std::vector<RunCandidate>& runs) {
  Sum total;
  for (const RunCandidate& run : runs) total = total + Sum::of(run.size());
  return total.expr();
}

bool holds_less(const std::vector<RunCandidate>& a, const std::vector<RunCandidate>& b, const RunRequest& request) {
  return is_smaller(total_size(a), total_size(b), request.accesses[0]->facts);
}

// Several runs, if they beat the one that serves all the accesses together. Otherwise none.
std::vector<RunCandidate> runs_apart(const RunRequest& request, const RunCandidate& together, RunBuilder& builder) {
  if (!are_worth_trying_apart(request, together, builder)) return {};
  std::vector<RunCandidate> apart = separate_runs(request, builder);
  const bool wins =
      together.is_searched ? !holds_less({together}, apart, request) : holds_less(apart, {together}, request);
  if (apart.size() == 1 || !wins) apart.clear();
  return apart;
}

void add_guards(std::vector<RunCandidate>& candidates, const RunRequest& request) {
  for (RunCandidate& candidate : candidates) {
    Run& run = candidate.run;
    for (Dim& dim : run.dims) dim.size = Facts().simplify(max(dim.size, 0));
    run.guards = project_guards(run, request.outer, request.facts, request.is_ready);
  }
}

// The same points in no more runs than the request allows. None if stacking cannot bring them down to that.
std::vector<RunCandidate> stacked(const std::vector<RunCandidate>& candidates, const RunRequest& request) {
  std::vector<Run> runs;
  for (const RunCandidate& candidate : candidates) runs.push_back(candidate.run);
  std::vector<RunCandidate> stacks;
  for (Run& stack : stack_runs(runs, request.most_runs, request.facts)) stacks.push_back({std::move(stack), false});
  if (stacks.size() > request.most_runs) stacks.clear();
  return stacks;
}

// Whether one reader alone reads all of the box, so that nothing can hold less. A reader's accesses stand together.
bool is_filled(const std::vector<Dim>& box, const RunRequest& request) {
  const RunBuilder builder(request);
  const auto has_the_size = [](const Dim& a, const Dim& b) { return a.size.same_as(b.size); };
  for (Accesses rest = request.accesses; !rest.empty();) {
    const std::vector<Expr> loops = rest[0]->context.variables_from(0);
    const auto is_elsewhere = [&](const Access* access) { return !same(access->context.variables_from(0), loops); };
    const Accesses reader = rest.first(std::ranges::find_if(rest, is_elsewhere) - rest.begin());
    rest = rest.subspan(reader.size());
    if (!sweep_a_box(reader, request.outer)) continue;
    if (reader.size() == request.accesses.size() || std::ranges::equal(builder.box_of(reader), box, has_the_size)) {
      return true;
    }
  }
  return false;
}

}  // namespace

RegionData choose_runs(const RunRequest& request) {
  const Accesses accesses = request.accesses;
  RegionData region;
  if (accesses.empty()) return region;

  std::vector<Dim> box = RunBuilder(request).box_of(accesses);
  RunRequest to_try = request;
  if (request.most_runs != only_the_box && is_filled(box, request)) to_try.most_runs = only_the_box;
  RunBuilder builder(to_try);
  std::vector<RunCandidate> together{builder.build(accesses, box)};
  std::vector<RunCandidate> apart = runs_apart(to_try, together[0], builder);

  // isl may find a box that beats both.
  const std::optional<int64_t> size = total_size(apart.empty() ? together : apart).as_int();
  if (size && tighten_box(box, accesses, request.outer, *size, request.operation_limit, region.notes)) {
    std::vector<RunCandidate> tighter{builder.build(accesses, box)};
    if (!holds_less(together, tighter, request)) together = std::move(tighter);
    if (!holds_less(apart, together, request)) apart.clear();
  }

  add_guards(apart, request);
  if (apart.size() > request.most_runs) {
    apart = stacked(apart, request);
    if (!holds_less(apart, together, request)) apart.clear();
  }
  if (apart.empty()) add_guards(together, request);

  region.is_box = apart.empty() && together[0].is_box;
  for (RunCandidate& chosen : apart.empty() ? together : apart) region.runs.push_back(std::move(chosen.run));
  if (region.is_box) cut_corners(region.runs[0], accesses, request.outer, request.operation_limit, region.notes);
  // A box that is asked for keeps its gaps, which a sliding window fills for the iterations to come.
  if (request.most_runs == only_the_box) return region;
  for (Run& run : region.runs) skip_unread_points(run, request);
  return region;
}

RegionData whole_tensor(const Definition& definition, Accesses accesses) {
  Run run;
  for (const Axis& axis : new_axes(definition.shape.size())) {
    const int d = static_cast<int>(run.dims.size());
    run.dims.push_back({axis, integer(0), definition.shape[d], d});
    run.indices.push_back(axis);
  }
  for (const Access* access : accesses) run.uses.push_back({access, indices_of(access->read)});
  return {{run}};
}

}  // namespace taut::detail
