// projection.cc carries a guard over to the producer only if it can solve the coordinates for the loops. isl can do
// that for any quasi-affine read, but it is slow and its answers are long. So samples decide whether to ask, and which
// parts of the answer to keep.
//
//   select(j <= i, P(8 * i + j), 0), i < 8, j < 8    gives    P(c) where c <= 9 * (c / 8)
#include "bound/unread_points.h"

#include <unordered_set>

#include "bound/claims.h"
#include "bound/exact.h"
#include "bound/sample.h"
#include "bound/tighten.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

constexpr int64_t largest_counted_run = 2048;

// A guard is tested at every point, and its readers' producers inherit it. So it must be short, and skip enough.
constexpr size_t most_nodes_in_an_exact_guard = 100;
constexpr double least_share_skipped = 1.0 / 32;
// Plain reads make loops that are quick, so a guard must do more for them than skip the corners of a stencil.
constexpr double least_share_skipped_of_plain_reads = 1.0 / 4;

using Alternatives = std::vector<std::vector<Expr>>;

Expr any_of(const Alternatives& alternatives) {
  Expr any = boolean(false);
  std::unordered_set<Expr> seen;
  for (const std::vector<Expr>& conditions : alternatives) {
    if (const Expr all = conjunction(conditions); seen.insert(all).second) any = any || all;
  }
  return any;
}

// The points of a run that are computed so far, in some iterations of the outer loops.
class ComputedPoints {
 public:
  ComputedPoints(const Run& run, const RunRequest& request, const Sample::Limits& limits) {
    Context context = request.accesses[0]->context;
    context.loops.resize(request.outer);
    std::erase_if(context.guards, [&](const Expr& guard) { return !request.facts.is_assumed(guard); });
    coordinates_ = add_points_of(run, request.stage, {}, context);
    sample_ = Sample::of(context, request.outer, context.variables_from(0), limits);
  }

  // How many of them meet a condition on the coordinates. Null if that cannot be sampled.
  std::optional<int64_t> count(const Expr& condition) {
    const Sample::Column* holds = sample_ ? sample_->values_of(substitute(condition, coordinates_)) : nullptr;
    return holds ? std::optional(std::ranges::count(*holds, 1)) : std::nullopt;
  }

 private:
  ExprMap coordinates_;
  std::optional<Sample> sample_;
};

// Leaving a condition out can only let more points through, so this is safe whatever the samples miss.
void drop_idle_conditions(Alternatives& alternatives, ComputedPoints& points) {
  const std::optional<int64_t> read = points.count(any_of(alternatives));
  for (std::vector<Expr>& conditions : alternatives) {
    for (Expr& condition : conditions) {
      const Expr dropped = std::exchange(condition, boolean(true));
      if (points.count(any_of(alternatives)) != read) condition = dropped;
    }
  }
}

// The number of a run's points, if that is a small constant.
std::optional<int64_t> countable_size(const Run& run) {
  int64_t points = 1;
  for (const Dim& dim : run.dims) {
    points *= std::min(dim.size.as_int().value_or(largest_constant_tile), largest_constant_tile);
    if (points > largest_counted_run) return std::nullopt;
  }
  return points;
}

}  // namespace

void skip_unread_points(Run& run, const RunRequest& request) {
  // A vector costs the same with some of its lanes left out.
  const std::optional<int64_t> size = request.stage.writes_vectors() ? std::nullopt : countable_size(run);
  if (!size) return;
  const auto is_plain = [&](const Run::Use& use) { return is_plain_read(*use.access, request.outer); };
  const bool are_plain = std::ranges::all_of(run.uses, is_plain);
  if (are_plain && run.uses.size() == 1) return;

  std::vector<const Access*> accesses;
  std::vector<std::vector<Expr>> coordinates;
  for (const Run::Use& use : run.uses) {
    accesses.push_back(use.access);
    coordinates.push_back(use.coordinates);
  }
  const Sample::Limits limits = Sample::Limits::for_counting(*size);
  const std::optional<Touched> read = sample_touched(accesses, coordinates, request.outer, limits);
  if (!read || !read->has_all_inner_points) return;
  ComputedPoints points(run, request, limits);
  const int64_t computed = points.count(boolean(true)).value_or(0);
  const double least_share = are_plain ? least_share_skipped_of_plain_reads : least_share_skipped;
  const auto skips_enough = [&](int64_t left) {
    return static_cast<double>(computed - left) > least_share * static_cast<double>(computed);
  };
  if (!skips_enough(read->total)) return;

  ExactPoints exact = points_read(run, request.outer, request.facts, request.operation_limit);
  if (exact.answer != Answer::yes || !skips_enough(points.count(any_of(exact.alternatives)).value_or(computed))) return;
  drop_idle_conditions(exact.alternatives, points);
  const Expr guard = request.facts.simplify(any_of(exact.alternatives));
  if (post_order({guard}).size() > most_nodes_in_an_exact_guard) return;
  std::ranges::copy(conjuncts(guard), std::back_inserter(run.guards));
}

}  // namespace taut::detail
