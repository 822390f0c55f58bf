// The search is best first, over the changes of coordinates in reindex.h. One often gains nothing until the next:
//
//   P(X(x / 5), x % 5 + r), x = 15 * o + i + 1, i < 15, r < 3    takes 15 x 3 slots by its loops
//   P(X(a), b), a = x / 5, b = x % 5 + r                         takes 4 x 7
//   P(X(c / 7), c % 7), c = 7 * a + b                            takes 23
#include "bound/layout_search.h"

#include <map>
#include <set>

#include "bound/reindex.h"
#include "bound/sampled_dims.h"
#include "te/arith/interval.h"
#include "te/tensor/guards.h"

namespace taut::detail {
namespace {

// These keep a search to a few milliseconds.
constexpr size_t most_reads_searched = 16;
constexpr int64_t largest_searched_layout = 4096;
constexpr int most_layouts_expanded = 12;

// Whether an inner loop enters an index other than times a constant, or a guard skips some of its values in a pattern.
bool is_irregular(const Access& access, int axis, size_t outer) {
  const Expr& index = access.read->operands[axis + 1];
  const Sum varying = Sum::of(index).partition(access.context.variables_from(outer)).first;
  const auto is_periodic = [&](const Expr& guard) {
    return share_variable(guard, varying.expr()) && !find_all({guard}, Op::mod).empty();
  };
  return index->has_data || !is_affine(varying) || std::ranges::any_of(access.context.guards, is_periodic);
}

bool are_neighbours(const Access& a, const Access& b, int axis) {
  return (Sum::of(a.read->operands[axis + 1]) - Sum::of(b.read->operands[axis + 1])).terms.empty();
}

// A test of the reads' form, which spares most stages the search.
bool may_be_loose(Accesses accesses, const std::vector<int>& axes, size_t outer) {
  return std::ranges::any_of(accesses, [&](const Access* access) {
    return std::ranges::any_of(axes, [&](int axis) {
      return is_irregular(*access, axis, outer) || !are_neighbours(*access, *accesses[0], axis);
    });
  });
}

// The most distinct elements that an iteration was seen to read. No layout has fewer points.
int64_t elements_read(Accesses accesses, const std::vector<int>& axes, size_t outer, int64_t size) {
  std::vector<std::vector<Expr>> elements;
  for (const Access* access : accesses) elements.push_back(indices_along(*access, axes));
  const std::optional<Touched> touched = sample_touched(accesses, elements, outer, Sample::Limits::for_counting(size));
  return touched ? touched->most : 1;
}

class LayoutSearch {
 public:
  LayoutSearch(SampledDims& samples, int64_t to_beat, int64_t ideal)
      : samples_(samples), least_points_(static_cast<double>(to_beat)), ideal_(static_cast<double>(ideal)) {}

  std::optional<Layout> from(const std::vector<Layout>& plain) && {
    for (const Layout& layout : plain) visit(layout);
    for (int expanded = 0; expanded < most_layouts_expanded && !frontier_.empty() && !is_done(); ++expanded) {
      const Layout smallest = std::move(frontier_.extract(frontier_.begin()).mapped());
      for (Layout& next : reindexings(smallest, samples_.accesses(), samples_.request().outer)) visit(std::move(next));
    }
    return std::move(best_);
  }

 private:
  // One value for each access. Each list is numbered and sized once, since most changes leave most coordinates alone.
  struct KnownValues {
    std::vector<Expr> values;
    int64_t size;
  };

  bool is_done() const { return least_points_ <= ideal_; }

  void visit(Layout layout) {
    if (is_done()) return;
    std::vector<size_t> numbers;
    double points = 1;
    for (const Layout::Coordinate& coordinate : layout.coordinates) {
      numbers.push_back(number_of(coordinate.values));
      points *= static_cast<double>(known_[numbers.back()].size);
    }
    if (!visited_.insert(numbers).second) return;
    if (points < least_points_) {
      best_ = layout;
      least_points_ = points;
    }
    frontier_.emplace(points, std::move(layout));
  }

  size_t number_of(const std::vector<Expr>& values) {
    const auto found =
        std::ranges::find_if(known_, [&](const KnownValues& known) { return same(known.values, values); });
    if (found != known_.end()) return found - known_.begin();
    std::optional<Dim> dim = samples_.guess(values);
    if (!dim) dim = fit_dim(samples_.accesses(), values, samples_.request().outer, samples_.request().facts);
    const int64_t size = dim ? dim->size.as_int().value_or(largest_constant_tile) : largest_constant_tile;
    known_.push_back({values, std::max<int64_t>(size, 1)});
    return known_.size() - 1;
  }

  SampledDims& samples_;
  double least_points_, ideal_;
  std::optional<Layout> best_;
  std::multimap<double, Layout> frontier_;  // By their points, and then in the order found.
  std::vector<KnownValues> known_;
  std::set<std::vector<size_t>> visited_;
};

}  // namespace

std::optional<FittedLayout> search_layout(const RunRequest& request, Accesses accesses, const std::vector<int>& axes,
                                          const std::vector<Layout>& plain, int64_t to_beat) {
  if (to_beat <= 1 || to_beat > largest_searched_layout || request.accesses.size() > most_reads_searched) {
    return std::nullopt;
  }
  if (!may_be_loose(accesses, axes, request.outer)) return std::nullopt;
  const int64_t ideal = elements_read(accesses, axes, request.outer, to_beat);
  if (ideal >= to_beat) return std::nullopt;

  SampledDims samples(request, accesses, axes);
  std::optional<Layout> layout = LayoutSearch(samples, to_beat, ideal).from(plain);
  if (!layout) return std::nullopt;
  // The producer works out each index where the reader may not, so that must be safe.
  for (Expr& index : layout->indices) index = request.facts.simplify(unguarded(index));
  std::optional<std::vector<Dim>> dims = fit_dims(accesses, *layout, request.outer, request.facts);
  if (!dims) return std::nullopt;
  for (size_t d = 0; d < dims->size(); ++d) (*dims)[d] = samples.tightened((*dims)[d], layout->coordinates[d].values);
  return FittedLayout{std::move(*layout), std::move(*dims)};
}

}  // namespace taut::detail
