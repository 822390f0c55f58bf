#include "bound/runs.h"

#include <numeric>

#include "bound/charts.h"
#include "bound/tighten.h"
#include "te/arith/interval.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// Beyond this many reads, trying them in separate runs would take too long.
constexpr size_t most_reads_apart = 256;

// Dims and indices for some accesses, along some axes or all.
struct Fit {
  Run run;
  bool is_box = true;

  Expr size() const {
    Sum total{.constant = 1};
    for (const Dim& dim : run.dims) total = total * Sum::of(dim.size);
    return total.overflowed ? integer(std::numeric_limits<int64_t>::max() / 1024) : total.expr();
  }
};

class Fitter {
 public:
  explicit Fitter(const RunRequest& request)
      : request_(request), shape_(request.stage.definition->shape), atlas_(shape_, request.outer, request.facts) {}

  std::vector<Dim> box_of(Accesses accesses) const {
    std::vector<Dim> box;
    for (int axis = 0; axis < std::ssize(shape_); ++axis) {
      box.push_back(fit_axis(accesses, axis, request_.outer, request_.facts));
    }
    return box;
  }

  // One run for the accesses: each group of axes takes the smallest of its charts.
  Fit fit(Accesses accesses, const std::vector<Dim>& box) {
    Fit whole;
    whole.run.indices.resize(shape_.size());
    for (const Access* access : accesses) whole.run.uses.push_back({access, {}});
    for (const std::vector<int>& axes : groups_of(accesses)) {
      Fit best = as_box(accesses, axes, box);
      for (const auto chart : {&Atlas::slots, &Atlas::flat, &Atlas::span}) {
        if (request_.most_runs == 0 || is_dense(accesses, axes)) break;
        const std::optional<Fit> other = as_slots(accesses, axes, chart);
        if (other && is_smaller(other->size(), best.size()) && !shrinks_pinned_loop(*other, axes, box)) best = *other;
      }
      append(whole, best, axes);
    }
    return whole;
  }

  // Runs for the accesses, where each joins the first run that it costs nothing to join.
  std::vector<Fit> fit_apart() {
    std::vector<Fit> fits;
    std::vector<std::vector<const Access*>> members;
    for (const Access* access : request_.accesses) {
      members.push_back({access});
      fits.push_back(fit(members.back(), box_of(members.back())));
      // A run that has grown may now reach an earlier one.
      for (size_t k = 0; k + 1 < fits.size(); ++k) {
        std::vector<const Access*> both = members[k];
        both.insert(both.end(), members.back().begin(), members.back().end());
        Fit joined = fit(both, box_of(both));
        if (!access->facts.proves_at_most(joined.size(), fits[k].size() + fits.back().size())) continue;
        fits.back() = std::move(joined);
        members.back() = std::move(both);
        fits.erase(std::next(fits.begin(), static_cast<ptrdiff_t>(k)));
        members.erase(std::next(members.begin(), static_cast<ptrdiff_t>(k--)));
      }
      if (fits.size() > request_.most_runs) return {};
    }
    return fits;
  }

  bool is_smaller(const Expr& a, const Expr& b) const { return detail::is_smaller(a, b, request_.accesses[0]->facts); }

 private:
  std::vector<Expr> inner_loops(const Access& access) const { return access.context.variables_from(request_.outer); }

  // Axes whose indices share an inner loop, in any of the accesses, are laid out together.
  std::vector<std::vector<int>> groups_of(Accesses accesses) const {
    std::vector<int> leader(shape_.size());
    std::iota(leader.begin(), leader.end(), 0);
    for (const Access* access : accesses) {
      std::vector<Expr> indices = indices_of(access->read);
      for (Expr& index : indices) index = index->has_call ? index : unguarded(index);
      for (const Expr& loop : inner_loops(*access)) {
        std::optional<int> first;
        for (size_t axis = 0; axis < indices.size(); ++axis) {
          if (!uses(indices[axis], loop)) continue;
          first = first.value_or(leader[axis]);
          std::ranges::replace(leader, int{leader[axis]}, *first);
        }
      }
    }
    std::vector<std::vector<int>> groups(shape_.size());
    for (int axis = 0; axis < std::ssize(shape_); ++axis) groups[leader[axis]].push_back(axis);
    std::erase_if(groups, [](const std::vector<int>& group) { return group.empty(); });
    return groups;
  }

  // An index that steps by one leaves no gaps for slots to close. This only saves time.
  bool is_dense(Accesses accesses, const std::vector<int>& axes) const {
    return axes.size() == 1 && std::ranges::all_of(accesses, [&](const Access* access) {
             const Expr& index = access->read->operands[axes[0] + 1];
             const Sum varying = Sum::of(index).partition(inner_loops(*access)).first;
             const auto steps_by_one = [](const Term& term) { return std::abs(term.coefficient) == 1; };
             return !index->has_effect && is_affine(varying) && std::ranges::all_of(varying.terms, steps_by_one);
           });
  }

  static void add_chart(Fit& fit, const Access* access, const Chart& chart) {
    fit.run.indices = chart.indices;
    Run::Use& use = fit.run.uses.emplace_back(Run::Use{access, {}});
    for (const Chart::Coordinate& coordinate : chart.coordinates) use.coordinates.push_back(coordinate.value);
  }

  Fit as_box(Accesses accesses, const std::vector<int>& axes, const std::vector<Dim>& box) {
    Fit fit;
    for (const Access* access : accesses) add_chart(fit, access, atlas_.box(*access, axes));
    for (size_t k = 0; k < axes.size(); ++k) fit.run.dims.emplace_back(box[axes[k]]).coordinate = fit.run.indices[k];
    return fit;
  }

  using ChartMaker = std::optional<Chart> (Atlas::*)(const Access&, const std::vector<int>&);

  std::optional<Fit> as_slots(Accesses accesses, const std::vector<int>& axes, ChartMaker make_chart) {
    Fit fit{.run = {}, .is_box = false};
    std::optional<Chart> first;
    for (const Access* access : accesses) {
      const std::optional<Chart> chart = (atlas_.*make_chart)(*access, axes);
      if (!chart || !std::ranges::all_of(chart->indices, request_.is_ready)) return std::nullopt;
      if (!first) first = chart;
      if (!same(chart->indices, first->indices) || chart->coordinates.size() != first->coordinates.size()) {
        return std::nullopt;
      }
      add_chart(fit, access, *chart);
    }
    for (size_t k = 0; first && k < first->coordinates.size(); ++k) {
      std::vector<Expr> values;
      for (const Run::Use& use : fit.run.uses) values.push_back(use.coordinates[k]);
      std::optional<Dim> dim = fit_dim(accesses, values, request_.outer, request_.facts);
      if (!dim) return std::nullopt;
      dim->coordinate = first->coordinates[k].variable;
      dim->axis = carrier_of(dim->coordinate, fit.run.indices, axes);
      fit.run.dims.push_back(*dim);
    }
    return fit;
  }

  // The group's innermost axis, or an aligned one whose stride the coordinate steps by.
  int carrier_of(const Expr& coordinate, const std::vector<Expr>& indices, const std::vector<int>& axes) const {
    for (size_t k = 0; k + 1 < axes.size(); ++k) {
      if (!request_.stage.storage.alignments.contains(axes[k])) continue;
      std::vector<Expr> unit(axes.size(), integer(0));
      unit[k] = integer(1);
      const int64_t step = Sum::of(request_.facts.simplify(atlas_.flatten(indices, axes))).coefficient_of(coordinate);
      if (request_.facts.proves(atlas_.flatten(unit, axes) <= std::abs(step))) return axes[k];
    }
    return axes.back();
  }

  bool shrinks_pinned_loop(const Fit& slots, const std::vector<int>& axes, const std::vector<Dim>& box) const {
    const auto vanishes = [&](int axis) {
      return std::ranges::count(axes, axis) > 0 && std::ranges::count(slots.run.dims, axis, &Dim::axis) == 0;
    };
    const auto is_short = [&](int axis) { return box[axis].size.as_int() == 1; };
    // With no slot loop at all, the group is one element, and there was nothing to share out.
    return !slots.run.dims.empty() && std::ranges::any_of(request_.pinned_loops, [&](const std::vector<int>& roots) {
      return std::ranges::all_of(roots, vanishes) && !std::ranges::all_of(roots, is_short);
    });
  }

  static void append(Fit& whole, const Fit& part, const std::vector<int>& axes) {
    whole.is_box = whole.is_box && part.is_box;
    for (size_t k = 0; k < axes.size(); ++k) whole.run.indices[axes[k]] = part.run.indices[k];
    whole.run.dims.insert(whole.run.dims.end(), part.run.dims.begin(), part.run.dims.end());
    for (size_t k = 0; k < whole.run.uses.size(); ++k) {
      std::ranges::copy(part.run.uses[k].coordinates, std::back_inserter(whole.run.uses[k].coordinates));
    }
  }

  const RunRequest& request_;
  const std::vector<Expr>& shape_;
  Atlas atlas_;
};

Expr total_size(const std::vector<Fit>& fits) {
  Sum total;
  for (const Fit& fit : fits) total = total + Sum::of(fit.size());
  return total.expr();
}

}  // namespace

RegionData choose_runs(const RunRequest& request) {
  const Accesses accesses = request.accesses;
  RegionData region;
  if (accesses.empty()) return region;
  Fitter fitter(request);
  std::vector<Dim> box = fitter.box_of(accesses);
  std::vector<Fit> best{fitter.fit(accesses, box)};
  if (accesses.size() > 1 && accesses.size() <= most_reads_apart && request.most_runs > 1) {
    std::vector<Fit> apart = fitter.fit_apart();
    if (apart.size() > 1 && fitter.is_smaller(total_size(apart), total_size(best))) best = std::move(apart);
  }
  if (const std::optional<int64_t> size = total_size(best).as_int();
      size && tighten_box(box, accesses, request.outer, *size, request.operation_limit, region.notes)) {
    std::vector<Fit> tighter{fitter.fit(accesses, box)};
    if (!fitter.is_smaller(total_size(best), total_size(tighter))) best = std::move(tighter);
  }

  region.is_box = best.size() == 1 && best[0].is_box;
  for (Fit& fit : best) {
    for (Dim& dim : fit.run.dims) dim.size = Facts().simplify(max(dim.size, 0));
    fit.run.guards = project_guards(fit.run, request.outer, request.facts, request.is_ready);
    region.runs.push_back(std::move(fit.run));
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
