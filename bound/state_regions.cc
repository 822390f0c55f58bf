// A state holds the box that is read after the loop, grown until the body reads nothing else of it.
//
//   next(b, j) = sum of state(b, k) * W(k, j);   only last(2, 0..4) is read
//
//   first run:    guess row 2, columns 0..4      the body then reads all of row 2
//   second run:   guess all of row 2             which holds
//
// It has two copies of the box, which the rounds read and write in turn, or one for each round if those are kept.
#include "bound/state_regions.h"

#include <fmt/format.h>

#include "bound/storage.h"
#include "te/arith/interval.h"

namespace taut::detail {
namespace {

using Intervals = std::vector<Interval>;

// After this many runs, all states are whole.
constexpr int most_guesses = 4;

Intervals whole_state(const Definition& states) {
  Intervals box;
  for (const Expr& extent : std::span(states.shape).subspan(1)) {
    box.push_back({integer(0), Facts().simplify(extent - 1)});
  }
  return box;
}

// The indices of a state are the last ones of a read.
Intervals box_of(const Access& access, Intervals box) {
  const std::vector<Expr> indices = indices_of(access.read), loops = access.context.variables_from(0);
  auto index = indices.end() - std::ssize(box);
  for (Interval& axis : box) {
    const Expr low = relax(*index, Side::low, loops, access.facts);
    const Expr high = relax(*index++, Side::high, loops, access.facts);
    if (low.defined()) axis.min = extremum(Op::max, {axis.min, low}, Facts());
    if (high.defined()) axis.max = extremum(Op::min, {axis.max, high}, Facts());
  }
  return box;
}

bool covers(const Interval& outer, const Interval& inner) {
  return Facts().proves(outer.min <= inner.min) && Facts().proves(inner.max <= outer.max);
}

std::optional<Intervals> hull(std::optional<Intervals> box, const std::vector<const Access*>& accesses,
                              const Definition& states) {
  for (const Access* access : accesses) {
    const Intervals more = box_of(*access, whole_state(states));
    if (!box) box = more;
    for (size_t d = 0; d < more.size(); ++d) {
      Interval& axis = (*box)[d];
      if (covers(axis, more[d])) continue;
      axis = {extremum(Op::min, {axis.min, more[d].min}, Facts()), extremum(Op::max, {axis.max, more[d].max}, Facts())};
    }
  }
  return box;
}

// One run over the box, whose dims follow those given.
Run run_over(const Intervals& box, std::vector<Dim> dims, const std::vector<const Access*>& accesses) {
  for (const auto& [first, last] : box) {
    const int axis = static_cast<int>(dims.size());
    dims.push_back({new_variable(fmt::format("i{}", axis)), first, Facts().simplify(max(last - first + 1, 0)), axis});
  }
  Run run{.dims = std::move(dims), .indices = {}, .guards = {}};
  for (const Dim& dim : run.dims) run.indices.push_back(dim.coordinate);
  for (const Access* access : accesses) run.uses.push_back({access, indices_of(access->read)});
  return run;
}

// Whether some stage reads the states of other rounds than the present one and the last.
bool keeps_rounds(const Definition& states, const Plan& plan) {
  return std::ranges::any_of(plan.order, [&](const StageData* stage) {
    return stage->formula.is<Formula::Map>() &&
           std::ranges::any_of(find_all(stage->formula.values(), Op::read), [&](const Expr& read) {
             return read->symbol.get() == &states && indices_of(read)[0]->op != Op::read;
           });
  });
}

}  // namespace

RegionData StateRegions::of_value(const StageData& stage, const std::vector<const Access*>& own,
                                  const std::vector<const Access*>& of_states, const Plan& plan) {
  const Definition& states = *stage.computed_into;
  const bool is_first = states.formula.whole_inputs()[0].shared() == stage.definition;
  Box& box = boxes_[&states];
  if (!is_first) box = runs_ > most_guesses ? whole_state(states) : hull(hull(box, own, states), of_states, states);

  RegionData region;
  if (!box) {
    lay_out(region, {}, stage);
    return region;
  }
  region.runs = {run_over(*box, {}, own)};
  lay_out(region, {region.runs[0].dims}, stage);

  const bool keeps = keeps_rounds(states, plan);
  const Expr copies = keeps ? states.shape[0] : integer(2);
  if (!is_first) {
    const Expr next_round = stage.recurrence->formula.ranges()[0].axis + 1;
    region.ring_offset = (keeps ? next_round : next_round % copies) * region.elements;
    region.offsets[0] = region.ring_offset + region.offsets[0];
  }
  region.elements = Facts().simplify(copies * region.elements);
  region.notes.push_back(fmt::format("it is computed into {}, which has {}", states.name,
                                     keeps ? "a copy for each round" : "two copies that take turns"));
  return region;
}

RegionData StateRegions::of_states(const StageData& states, const std::vector<const Access*>& accesses,
                                   const Plan& plan) {
  const Definition& definition = *states.definition;
  const Box& box = boxes_[&definition];
  const Box needed = hull(box, accesses, definition);
  const auto is_same = [](const Interval& a, const Interval& b) {
    return a.min.same_as(b.min) && a.max.same_as(b.max);
  };
  const bool is_whole = box && std::ranges::equal(*box, whole_state(definition), is_same);
  if (needed && !is_whole && (!box || !std::ranges::equal(*box, *needed, is_same))) {
    outgrown_.emplace_back(&definition, needed);
  }

  RegionData region;
  std::vector<std::vector<Dim>> stored;
  if (box) {
    region.runs = {run_over(*box, {{new_variable("round"), integer(0), definition.shape[0]}}, accesses)};
    Dim& rounds = stored.emplace_back(region.runs[0].dims)[0];
    if (!keeps_rounds(definition, plan)) rounds = {rounds.coordinate, Expr(), integer(2)};
  }
  lay_out(region, stored, states);
  return region;
}

// An axis that has grown once would mostly grow in every run, as it does under a stencil. So it becomes whole.
bool StateRegions::guess_has_held() {
  ++runs_;
  for (auto& [states, needed] : outgrown_) {
    Box& box = boxes_[states];
    for (size_t d = 0; box && d < box->size(); ++d) {
      if (!covers((*box)[d], (*needed)[d])) (*needed)[d] = whole_state(*states)[d];
    }
    box = needed;
  }
  return std::exchange(outgrown_, {}).empty();
}

}  // namespace taut::detail
