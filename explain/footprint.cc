// Counts by running the loops, so the figures owe nothing to the reasoning that chose the regions.
//
// For each iteration of the loop at which a stage is computed, one LoopInterpreter per read lists the elements that are
// read, and one per nest counts those that are computed. If the work limit does not allow that, iterations are drawn at
// random.
#include "explain/footprint.h"

#include <algorithm>
#include <numeric>

#include "runtime/interruption.h"

namespace taut::detail {
namespace {

// The loops of a nest that choose an element, as against those that reduce into it.
Context elements_of(const Nest& nest, Context context) {
  for (const Loop& loop : nest.loops) {
    if (loop.role != Loop::Role::reduction) context.loops.push_back(loop);
  }
  for (const Guard& guard : nest.guards) {
    if (!guard.reduces || nest.kind == Nest::Kind::scan) context.guards.push_back(guard.condition);
  }
  return context;
}

// All the points of a run that stand for an element of the tensor.
LoopInterpreter::Input places_of(const Run& run, const Context& outer, const std::vector<int64_t>& shape) {
  LoopInterpreter::Input input{.context = outer, .outer = outer.loops.size(), .shape = shape};
  ExprMap coordinates;
  for (const Dim& dim : run.dims) {
    input.context.loops.push_back({new_variable("step"), dim.size});
    coordinates.emplace(dim.coordinate, make(Op::add, {dim.origin, input.context.loops.back().variable}));
  }
  input.indices = substitution(std::move(coordinates))(run.indices);
  for (size_t d = 0; d < shape.size(); ++d) {
    input.context.guards.push_back(make(Op::le, {integer(0), input.indices[d]}));
    input.context.guards.push_back(make(Op::lt, {input.indices[d], integer(shape[d])}));
  }
  return input;
}

// All the elements of a tensor, in each iteration of the outer loops.
LoopInterpreter::Input all_elements(const Context& outer, const std::vector<int64_t>& shape) {
  LoopInterpreter::Input input{.context = outer, .outer = outer.loops.size(), .shape = shape};
  for (const int64_t extent : shape) {
    input.indices.push_back(new_variable("index"));
    input.context.loops.push_back({input.indices.back(), integer(extent)});
  }
  return input;
}

// By the caller, or by an extern stage.
bool is_read_whole(const Realization& realization, const Plan& plan) {
  if (realization.stage->is_output) return true;
  const auto is_it = [&](const Tensor& input) { return input.shared() == realization.stage->definition; };
  return std::ranges::any_of(plan.realizations, [&](const Realization& reader) {
    const auto* call = reader.stage->formula.as<Formula::Extern>();
    return call && !call->needs && !reader.region.runs.empty() && std::ranges::any_of(call->inputs, is_it) &&
           realization.computed.encloses(reader.computed);
  });
}

// Runs each interpreter on an equal part of the budget that is left, and gives the mean share that they got through.
template <class Visit>
double run_all(std::vector<LoopInterpreter>& interpreters, const Iteration& iteration, int64_t& budget, Visit visit) {
  stop_if_interrupted();
  double shares = 0;
  for (size_t s = 0; s < interpreters.size(); ++s) {
    const int64_t allowed = std::max<int64_t>(budget / static_cast<int64_t>(interpreters.size() - s), 1);
    int64_t left = allowed;
    shares += interpreters[s].run(iteration, left, visit);
    budget -= allowed - left;
  }
  return interpreters.empty() ? 1 : shares / static_cast<double>(interpreters.size());
}

}  // namespace

void ElementSet::add(const ElementSet& other) {
  stretches_.insert(stretches_.end(), other.stretches_.begin(), other.stretches_.end());
}

int64_t ElementSet::merge() {
  std::ranges::sort(stretches_, {}, &Stretch::begin);
  std::vector<Stretch> merged;
  for (const Stretch& stretch : stretches_) {
    if (merged.empty() || merged.back().end < stretch.begin) merged.push_back(stretch);
    merged.back().end = std::max(merged.back().end, stretch.end);
  }
  stretches_ = std::move(merged);
  int64_t count = 0;
  for (const auto& [begin, end] : stretches_) count += end - begin;
  return count;
}

FootprintCounter::FootprintCounter(const Realization& realization, const Plan& plan, const Sizes& sizes)
    : shape_(sizes.values_of(realization.stage->definition->shape)),
      capacity_(std::min(volume(), static_cast<double>(sizes.value_of(realization.region.elements)))),
      iterations_({realization.around.with_window_guards()}, sizes) {
  const Context around = realization.around.with_window_guards();
  const size_t outer = around.loops.size();
  const bool is_whole = is_read_whole(realization, plan);

  for (const Run& run : realization.region.runs) {
    holding_.emplace_back(places_of(run, around, shape_), sizes);
    if (is_whole) continue;
    if (realization.stage->computed_into) {  // A later round, or the reader of the result, takes all of it.
      Context if_it_runs = around;
      std::ranges::copy_if(run.guards, std::back_inserter(if_it_runs.guards), is_over_sizes);
      reading_.emplace_back(places_of(run, if_it_runs, shape_), sizes);
      continue;
    }
    for (const Run::Use& use : run.uses) {
      const Access& access = *use.access;
      reading_.emplace_back(LoopInterpreter::Input{access.context.with_window_guards(), outer, indices_of(access.read),
                                                   shape_, LoopInterpreter::Visits::every_element},
                            sizes);
    }
  }
  if (is_whole) reading_.emplace_back(all_elements(around, shape_), sizes);

  const bool is_called =
      realization.stage->formula.is<Formula::Extern>() && !realization.region.runs.empty() && realization.nests.empty();
  if (is_called) computing_.emplace_back(all_elements(around, shape_), sizes);
  for (const Nest& nest : realization.nests) {
    if (nest.kind == Nest::Kind::scatter) continue;  // The nest that copies its base counts its elements.
    computing_.emplace_back(LoopInterpreter::Input{elements_of(nest, around), outer, nest.indices, shape_}, sizes);
  }
}

double FootprintCounter::volume() const {
  return std::accumulate(shape_.begin(), shape_.end(), 1.0, std::multiplies<double>{});
}

bool FootprintCounter::depends_on_data() const {
  return iterations_.has_opaque_part() || std::ranges::any_of(reading_, &LoopInterpreter::has_opaque_part) ||
         std::ranges::any_of(computing_, &LoopInterpreter::has_opaque_part);
}

bool FootprintCounter::has_indices_from_data() const {
  return std::ranges::any_of(reading_, &LoopInterpreter::has_opaque_index);
}

// An iteration that the budget cuts short is scaled up from the part that was seen.
void FootprintCounter::add_iteration(Counts& counts, double weight, int64_t& budget) {
  const auto scaled_up = [&](int64_t seen, double share) {
    counts.sampled |= share < 1;
    return share > 0 ? static_cast<double>(seen) / share : capacity_;
  };
  const Iteration iteration = iterations_.iteration();

  // Half of the budget is kept back for the reads.
  const int64_t kept_back = budget / 2;
  budget -= kept_back;
  int64_t computed = 0;
  const double share_computed = run_all(computing_, iteration, budget, [&](int64_t /*position*/) { ++computed; });
  budget += kept_back;

  ElementSet elements;
  const double share_read = run_all(reading_, iteration, budget, [&](int64_t position) { elements.add(position); });
  const double read = std::min(scaled_up(elements.merge(), share_read), capacity_);

  counts.iterations += weight;
  counts.computed += weight * scaled_up(computed, share_computed);
  counts.read += weight * read;
  counts.most_read = std::max(counts.most_read, read);
  counts.ever_read.add(elements);
}

Counts FootprintCounter::count(int64_t work_limit) {
  Counts counts;
  int64_t budget = work_limit;
  const double share = iterations_.run({}, budget, [&](int64_t /*position*/) {
    add_iteration(counts, 1, budget);
    // Once an eighth of the budget is spent, it gives up if the rest is not going to fit at this rate.
    const auto spent = static_cast<double>(work_limit - budget);
    if (spent > static_cast<double>(work_limit) * std::max(iterations_.progress(), 0.125)) budget = 0;
  });
  return share == 1 ? counts : count_a_sample(work_limit);
}

// Each draw estimates the totals, as its own figures times the number of iterations. The result is their mean.
Counts FootprintCounter::count_a_sample(int64_t work_limit) {
  constexpr int most_draws = 4096;
  Counts counts{.sampled = true};
  std::mt19937_64 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same schedule always gets the same report.
  double draws = 0;
  for (int64_t left = work_limit / 2; draws == 0 || (left > 0 && draws < most_draws); ++draws) {
    const double weight = iterations_.draw(random);
    int64_t budget = work_limit / 16;
    if (weight > 0) add_iteration(counts, weight, budget);
    left -= work_limit / 16 - budget;
  }
  for (double* total : {&counts.iterations, &counts.computed, &counts.read}) *total /= draws;
  return counts;
}

std::optional<Snapshot> FootprintCounter::snapshot(double share, int64_t work_limit) {
  Snapshot snapshot;
  int64_t budget = work_limit;
  bool is_whole = true;
  const auto take = [&](std::vector<LoopInterpreter>& interpreters, ElementSet& elements) {
    // A guard on data may be all that keeps a read inside the tensor.
    const auto add_if_inside = [&, end = volume()](int64_t position) {
      if (position >= 0 && static_cast<double>(position) < end) elements.add(position);
    };
    is_whole &= run_all(interpreters, snapshot.iteration, budget, add_if_inside) == 1;
    return elements.merge() > 0;
  };
  const auto reads_something = [&] {
    snapshot.iteration = iterations_.iteration();
    return take(reading_, snapshot.read);
  };
  if (!iterations_.seek(share, budget, reads_something)) return std::nullopt;
  take(computing_, snapshot.computed);
  snapshot.held.add(snapshot.read);
  snapshot.held.add(snapshot.computed);
  take(holding_, snapshot.held);
  return is_whole ? std::optional(std::move(snapshot)) : std::nullopt;
}

}  // namespace taut::detail
