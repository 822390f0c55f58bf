// Reads that lie close together share a run, and distant ones get a run each.
//
//   P(x) + P(x + 1) + P(x + 1000), x = 8 * o + i    takes runs of 9 and of 8, where one run would take 1,008
#include "bound/runs.h"

#include "bound/run_builder.h"
#include "bound/tighten.h"

namespace taut::detail {
namespace {

// Beyond this many reads, trying them in separate runs would take too long.
constexpr size_t most_reads_apart = 256;

// Each access joins the first run that it costs nothing to join. Empty if that leaves too many runs.
std::vector<RunCandidate> separate_runs(const RunRequest& request, RunBuilder& builder) {
  std::vector<RunCandidate> runs;
  for (const Access* access : request.accesses) {
    RunCandidate grown = builder.build(std::array{access});
    // A run that has grown may now reach another.
    for (auto other = runs.begin(); other != runs.end();) {
      std::vector<const Access*> both;
      for (const RunCandidate* part : {&*other, &grown}) {
        for (const Run::Use& use : part->run.uses) both.push_back(use.access);
      }
      RunCandidate joined = builder.build(both);
      if (access->facts.proves_at_most(joined.size(), other->size() + grown.size())) {
        grown = std::move(joined);
        other = runs.erase(other);
      } else {
        ++other;
      }
    }
    runs.push_back(std::move(grown));
    if (runs.size() > request.most_runs) return {};
  }
  return runs;
}

Expr total_size(const std::vector<RunCandidate>& runs) {
  Sum total;
  for (const RunCandidate& run : runs) total = total + Sum::of(run.size());
  return total.expr();
}

}  // namespace

RegionData choose_runs(const RunRequest& request) {
  const Accesses accesses = request.accesses;
  RegionData region;
  if (accesses.empty()) return region;
  const auto holds_less = [&](const std::vector<RunCandidate>& a, const std::vector<RunCandidate>& b) {
    return is_smaller(total_size(a), total_size(b), accesses[0]->facts);
  };

  RunBuilder builder(request);
  std::vector<Dim> box = builder.box_of(accesses);
  std::vector<RunCandidate> best{builder.build(accesses, box)};

  if (accesses.size() > 1 && accesses.size() <= most_reads_apart && request.most_runs > 1) {
    std::vector<RunCandidate> separate = separate_runs(request, builder);
    if (separate.size() > 1 && holds_less(separate, best)) best = std::move(separate);
  }

  const std::optional<int64_t> size = total_size(best).as_int();
  if (size && tighten_box(box, accesses, request.outer, *size, request.operation_limit, region.notes)) {
    std::vector<RunCandidate> tighter{builder.build(accesses, box)};
    if (!holds_less(best, tighter)) best = std::move(tighter);
  }

  region.is_box = best.size() == 1 && best[0].is_box;
  for (RunCandidate& chosen : best) {
    Run& run = region.runs.emplace_back(std::move(chosen.run));
    for (Dim& dim : run.dims) dim.size = Facts().simplify(max(dim.size, 0));
    run.guards = project_guards(run, request.outer, request.facts, request.is_ready);
  }
  if (region.is_box) cut_corners(region.runs[0], accesses, request.outer, request.operation_limit, region.notes);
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
