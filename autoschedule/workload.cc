#include "autoschedule/workload.h"

#include <numeric>

#include "autoschedule/estimates.h"
#include "autoschedule/plan.h"

namespace taut::detail {
namespace {

// Lookups are taken to land about this many places apart, which is in another cache line.
constexpr int64_t distance_of_lookups = 67;
// Deeper expressions are not looked into, and neither are longer distances.
constexpr int deepest_index = 40;
constexpr int64_t longest_distance = int64_t{1} << 36;
constexpr Motion erratic{.distance = 1, .run = 1};

int64_t shorter_run(int64_t a, int64_t b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

// Of a + factor * b.
Motion plus(const Motion& a, int64_t factor, const Motion& b) {
  const int64_t period = std::lcm(a.period, b.period);
  const Wide distance = (Wide{a.distance} * (period / a.period)) + (Wide{factor} * b.distance * (period / b.period));
  if (period > longest_period || distance > longest_distance || distance < -longest_distance) return erratic;
  return {static_cast<int64_t>(distance), period, shorter_run(a.run, b.run), 0, a.is_indexed || b.is_indexed,
          a.is_skewed || b.is_skewed};
}

// Of a / divisor or a % divisor. Both go in a short cycle, or else in long runs.
Motion divided(Motion a, int64_t divisor, Op op) {
  if (a.distance == 0 || a.is_indexed) return a;
  const int64_t common = std::gcd(divisor, a.distance);
  if (divisor / common <= longest_period / a.period) {
    return {op == Op::div ? a.distance / common : 0, a.period * (divisor / common), a.run, 0, false, a.is_skewed};
  }
  a.run = shorter_run(a.run, std::max<int64_t>(divisor / std::abs(a.distance), 1) * a.period);
  a.distance = op == Op::div ? a.distance / divisor : a.distance % divisor;
  return a;
}

class MotionFinder {
 public:
  // Each axis has a number of its own, so that lookups along two of them do not seem to meet.
  explicit MotionFinder(Axis axis, int64_t number = 0) : axis_(std::move(axis)), number_(number) {}

  Motion of(const Expr& e) {
    if (!uses(e, axis_)) return {};
    if (const auto found = known_.find(e); found != known_.end()) return found->second;
    if (e->type != DType::i64) return erratic;
    Motion motion;
    for (const Term& term : Sum::of(e).terms) motion = plus(motion, term.coefficient, of_atom(term.atom));
    return known_[e] = motion;
  }

 private:
  Motion of_atom(const Expr& atom) {
    if (atom.same_as(axis_)) return {.distance = 1};
    if (!uses(atom, axis_)) return {};
    if (atom->has_data) return {.distance = distance_of_lookups + number_, .is_indexed = true};
    if (atom->depth > deepest_index) return erratic;
    const Expr &first = atom->operands.front(), &last = atom->operands.back();
    if ((atom->op == Op::div || atom->op == Op::mod) && is_over_sizes(last)) {
      const int64_t divisor = std::clamp<int64_t>(estimate(last), 1, longest_distance);
      Motion motion = divided(of(first), divisor, atom->op);
      const int64_t step_of_others = Sum::of(first).partition({axis_}).second.common_factor();
      motion.is_skewed = motion.is_skewed || (motion.period > 1 && step_of_others % divisor != 0);
      return motion;
    }
    if (atom->op == Op::mul && is_over_sizes(first)) return plus({}, estimate(first), of(last));
    if (atom->op == Op::mul && is_over_sizes(last)) return plus({}, estimate(last), of(first));
    // A clamp or a mirror at a border is not there in the steady state.
    const bool is_border = atom->op == Op::min || atom->op == Op::max || atom->op == Op::select || atom->op == Op::abs;
    if (!is_border) return erratic;
    return of(uses(last, axis_) ? last : atom->operands.end()[-2]);
  }

  Axis axis_;
  int64_t number_;
  std::unordered_map<Expr, Motion> known_;
};

// Gathers the reads into streams.
class StreamFinder {
 public:
  explicit StreamFinder(std::vector<Axis> axes) : axes_(std::move(axes)) {}

  void add(const Expr& read, bool is_cold) {
    Sum offset = Sum::of(row_major_offset(read));
    const int64_t tap = std::clamp(std::exchange(offset.constant, 0), -longest_distance, longest_distance);
    const Expr moving = offset.expr();
    const Tensor tensor = tensor_of(read);
    size_t k = 0;
    while (k < streams.size() && !(sources_[k].first.same_as(tensor) && sources_[k].second.same_as(moving))) ++k;
    if (k == streams.size()) {
      const int64_t bytes = byte_size(read->type);
      sources_.emplace_back(tensor, moving);
      streams.push_back({{}, {}, bytes, estimated_elements(tensor) * static_cast<double>(bytes), is_cold});
      for (int d = 0; d < std::ssize(axes_); ++d) streams[k].along.push_back(MotionFinder(axes_[d], d).of(moving));
    }
    streams[k].taps.push_back(tap);
  }

  std::vector<Stream> streams;

 private:
  std::vector<Axis> axes_;
  std::vector<std::pair<Tensor, Expr>> sources_;
};

// Notes the cycle in which the body's choices go along an axis. Unrolling one cycle settles them all.
void find_period(const std::vector<Expr>& phases, const Axis& variable, WorkAxis& axis) {
  MotionFinder finder(variable);
  for (const Expr& phase : phases) {
    const bool picks_a_step =
        phase->op == Op::eq && phase->variables.size() == 1 && contains(phase->operands, Expr(variable));
    int64_t period = picks_a_step && axis.is_constant ? axis.extent : 1;
    for (const Expr& side : phase->op == Op::eq ? phase->operands : std::vector{phase}) {
      if (side->type != DType::i64) continue;
      period = std::max(period, finder.of(side).period);
      axis.is_divided = axis.is_divided || finder.of(side).run > 0;
    }
    if (period <= longest_period && std::lcm(axis.period, period) <= longest_period) {
      axis.period = std::lcm(axis.period, period);
    }
  }
}

// A float takes four cycles for each operation, and an integer one.
double latency_of(const Combiner& combiner) {
  double latency = 0;
  for (const Expr& next : combiner.combine) {
    const int steps = next->op == Op::add ? 1 : 2;
    latency = std::max<double>(latency, steps * (is_float(next->type) ? 4 : 1));
  }
  return latency;
}

}  // namespace

int64_t Workload::lanes_along(int axis, int64_t vector_bytes) const {
  int64_t widest = value_bytes;
  for (size_t k = 1; k < streams.size(); ++k) {
    if (streams[k].along[axis].moves()) widest = std::max(widest, streams[k].bytes);
  }
  return vector_bytes / widest;
}

std::vector<Expr> phases_in(const std::vector<Expr>& expressions) {
  std::vector<Expr> phases, pending = expressions;
  std::unordered_set<Expr> seen;
  while (!pending.empty()) {
    const Expr e = pending.back();
    pending.pop_back();
    if (!e->has_axis || e->op == Op::read || e->op == Op::check || !seen.insert(e).second) continue;
    if (!e->has_data && (e->op == Op::mod || e->op == Op::eq)) phases.push_back(e);
    pending.insert(pending.end(), e->operands.begin(), e->operands.end());
  }
  return phases;
}

Workload workload_of(const GraphPlan& plan, const StagePlan& stage) {
  const Formula& formula = stage.formula;
  const Algebra algebra = formula.combiner().algebra;
  Workload work{.rank = stage.tensor.rank(),
                .operations = sums_products(stage) ? std::max(stage.cost - 1, 1.0) : stage.cost,
                .latency = latency_of(formula.combiner()),
                .value_bytes = byte_size(formula.values()[0]->type),
                .states = std::ssize(formula.combiner().state),
                .nodes = static_cast<int64_t>(stage.nodes),
                .is_scan = stage.scan() != nullptr,
                .has_borders = stage.has_borders,
                .has_cases = stage.has_cases,
                .has_fixed_ranges = std::ranges::all_of(formula.ranges(), is_fixed_range),
                .may_regroup = stage.scan() ? algebra != Algebra::sequential : algebra == Algebra::commutative};

  std::vector<Expr> phases = stage.phases;
  for (Expr& phase : phases) phase = Facts().simplify_value(phase);
  std::vector<Axis> axes;
  const auto add_axis = [&](const Axis& axis, const Expr& extent, int64_t steps, bool reduces) {
    const auto is_bounded = [&](const ReduceRange& range) { return uses(range.begin, axis) || uses(range.end, axis); };
    axes.push_back(axis);
    work.axes.push_back({std::max<int64_t>(steps, 1), extent.as_int().has_value(), reduces,
                         std::ranges::any_of(formula.ranges(), is_bounded)});
    find_period(phases, axis, work.axes.back());
  };
  for (int d = 0; d < work.rank; ++d) {
    const Expr& extent = stage.tensor.shape()[d];
    add_axis(formula.axes[d], extent, estimate(extent), stage.scan() && stage.scan()->axis == d);
  }
  for (const ReduceRange& range : formula.ranges()) add_axis(range.axis, range.extent(), stage.steps(range), true);

  StreamFinder finder(axes);
  finder.add(read(stage.tensor, as_exprs(formula.axes)), false);
  for (const Expr& each : stage.reads) finder.add(each, plan.of(tensor_of(each)).is_constant);
  work.streams = std::move(finder.streams);
  return work;
}

}  // namespace taut::detail
