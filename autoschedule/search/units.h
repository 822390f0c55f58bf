// A large graph as small problems, so that a trial compiles and runs only what it has changed.
#pragma once

#include "autoschedule/search/problem.h"
#include "autoschedule/search/variation.h"

namespace taut::detail {

// Where a unit lies in the whole graph.
struct UnitSite {
  size_t root;
  std::vector<size_t> numbers;  // For each stage of the unit's graph, that of the whole's.
};

struct TuningUnit {
  std::shared_ptr<TuningProblem> problem;
  SearchSpace space;
  Trace start;
  std::vector<UnitSite> sites;  // None if it is the whole graph.
};

// `start` is a schedule of the whole that has been timed. A small graph is one unit, in which any stage can go
// anywhere.
std::vector<TuningUnit> units_of(const std::shared_ptr<TuningProblem>& whole, const Contender& start);

// The trace of the whole, with other traces at all the sites of some of its units.
using UnitTraces = std::vector<std::pair<const TuningUnit*, Trace>>;
Trace with_units(const Trace& whole, const UnitTraces& traces);

// The time that a schedule of the whole has spent in a unit, at all its sites.
double seconds_in(const TuningUnit& unit, const Contender& whole);

}  // namespace taut::detail
