// A tile of m results of a filter of 3 taps takes only m + 2 products, if all are polynomials evaluated at m + 2
// points:
//
//   results = from_points(filter_at_points(w) * image_at_points(x))
//
// The transforms go along each spatial axis in turn, and between them lies one matrix product for each point. For
// 4 x 4 tiles that is 36 products in place of 144.
//
// Of integers it is exact. Their points are whole numbers, the transforms fit 16 bits, and what the filters would be
// divided by is taken out of the results at the very end. The sums may wrap on the way.
#include <array>
#include <bit>
#include <cmath>

#include "graph/channels_last.h"
#include "graph/convolutions.h"
#include "graph/rules.h"
#include "graph/weight_magnitudes.h"
#include "te/ops/call.h"

namespace taut::detail {
namespace {

using op::joined;
using op::part_of;
using op::replaced;

constexpr int64_t taps = 3;
// The transformed weights of one convolution are kept up to this size.
constexpr double most_transformed_weights = 1 << 22;

// The points are 0, each of `pairs` with both signs, and infinity. Those for floats lose fewer digits than 1 and 2 do.
class Points {
 public:
  Points(int64_t results, bool are_whole)
      : results(results),
        are_whole_(are_whole),
        pairs_(results == 2 ? std::vector{1.0} : (are_whole ? std::vector{1.0, 2.0} : std::vector{0.625, 1.5})) {}

  // For whole points, along one axis: the most by which each transform grows a value, and the factor in the results.
  int64_t growth_of_image() const { return results == 2 ? 2 : 10; }
  int64_t growth_of_filter() const { return results == 2 ? 3 : 7; }
  int64_t factor() const { return results == 2 ? 2 : 24; }

  int64_t count() const { return results + taps - 1; }

  // Each is the product of x - q over the other points q, with d[k] in the place of x^k.
  Tuple of_image(const Tuple& d) const {
    Tuple values{over_pairs(d, 0, none)};
    for (size_t k = 0; k < pairs_.size(); ++k) {
      const Expr even = over_pairs(d, 2, k), odd = over_pairs(d, 1, k);
      values.insert(values.end(), {even + scaled(odd, pairs_[k]), even - scaled(odd, pairs_[k])});
    }
    values.push_back(over_pairs(d, 1, none));
    return values;
  }

  // Each is divided by the product of its distances from the other points, here or else in `to_results`.
  Tuple of_filter(const Tuple& g) const {
    Tuple values;
    for (const double p : finite_points()) {
      const Expr value = p == 0 ? g[0] : g[0] + scaled(g[1], p) + scaled(g[2], p * p);
      values.push_back(are_whole_ ? value : value * (1 / distances_from(p)));
    }
    values.push_back(g[2]);
    return values;
  }

  Tuple to_results(Tuple m) const {
    if (are_whole_) {
      const auto whole = static_cast<double>(factor());
      for (size_t k = 0; const double p : finite_points()) {
        m[k] = scaled(m[k], whole / distances_from(p));
        ++k;
      }
      m.back() = scaled(m.back(), whole);
    }
    Tuple values;
    for (int64_t i = 0; i < results; ++i) {
      Expr total = i == 0 ? m.front() : (i + 1 == results ? m.back() : Expr());
      for (size_t k = 0; k < pairs_.size(); ++k) {
        const Expr &plus = m[1 + (2 * k)], &minus = m[2 + (2 * k)];
        const Expr term = scaled(i % 2 == 0 ? plus + minus : plus - minus, std::pow(pairs_[k], i));
        total = total.defined() ? total + term : term;
      }
      values.push_back(total);
    }
    return values;
  }

  int64_t results;

 private:
  static constexpr size_t none = SIZE_MAX;

  Expr scaled(const Expr& e, double factor) const {
    if (factor == 1) return e;
    return are_whole_ ? e * static_cast<int>(factor) : e * factor;
  }

  std::vector<double> finite_points() const {
    std::vector<double> points{0};
    for (const double p : pairs_) points.insert(points.end(), {p, -p});
    return points;
  }

  double distances_from(double p) const {
    double distances = 1;
    for (const double q : finite_points()) distances *= p == q ? 1 : p - q;
    return distances;
  }

  // x^power times the product of x^2 - p^2 over the pairs from `first` on, but for one.
  Expr over_pairs(const Tuple& d, size_t power, size_t left_out, size_t first = 0) const {
    if (first == pairs_.size()) return d[power];
    if (first == left_out) return over_pairs(d, power, left_out, first + 1);
    return over_pairs(d, power + 2, left_out, first + 1) -
           scaled(over_pairs(d, power, left_out, first + 1), pairs_[first] * pairs_[first]);
  }

  bool are_whole_;
  std::vector<double> pairs_;
};

Expr picked(const Expr& position, const Tuple& values) {
  Expr value = values.back();
  for (int64_t k = std::ssize(values) - 2; k >= 0; --k) value = select(position == k, values[k], value);
  return value;
}

// Replaces each line of x along an axis by what `transform` makes of it.
Tensor transformed(const Tensor& x, int axis, int64_t extent, const std::function<Tuple(const Tuple&)>& transform,
                   const char* name) {
  const auto element = [&](const Tuple& i) {
    Tuple line;
    for (int64_t k = 0; k < x.shape()[axis]->payload; ++k) line.push_back(x(replaced(i, axis, k)));
    return picked(i[axis], transform(line));
  };
  return compute(replaced(x.shape(), axis, extent), element, name);
}

bool is_of_integers(const Convolution& conv) { return conv.result.dtype() == DType::i32; }

int64_t on_all_axes(const Convolution& conv, int64_t on_one) {
  return conv.window.size() == 1 ? on_one : on_one * on_one;
}

// The twos of the factor in the results push that many of their bits out at the top.
bool stays_exact(const Convolution& conv, const Points& points) {
  const int64_t pixel = largest_magnitude(conv.image);
  if (pixel * on_all_axes(conv, points.growth_of_image()) > INT16_MAX ||
      largest_magnitude(conv.weights) * on_all_axes(conv, points.growth_of_filter()) > INT16_MAX) {
    return false;
  }
  const int64_t most = INT32_MAX >> std::countr_zero<uint64_t>(on_all_axes(conv, points.factor()));
  return std::ranges::all_of(magnitudes_along(conv.weights, 0),
                             [&](const Magnitudes& filter) { return filter.total * pixel <= most; });
}

// Of a multiple of the divisor, which may have wrapped. An odd number has an inverse modulo 2^32.
Expr divided_exactly(const Expr& multiple, uint32_t divisor) {
  const int twos = std::countr_zero(divisor);
  const uint32_t odd = divisor >> twos;
  uint32_t inverse = 1;
  while (inverse * odd != 1) inverse *= 2 - (inverse * odd);
  return (multiple * static_cast<int32_t>(inverse)) >> twos;
}

// In cycles, for tiles of that many results along each axis. With 1 it is the plain convolution.
double cost_of(const Convolution& conv, int64_t results, const Target& target) {
  constexpr double bytes_per_cycle = 5;       // From memory, where the weights of a whole model lie.
  constexpr double cycles_per_transform = 5;  // For a vector and an axis, with its trips through the caches.
  auto tiles = static_cast<double>(conv.image.shape()[0].as_int().value_or(1));
  double points = 1;
  for (const Expr& extent : conv.extents) {
    tiles *= std::ceil(static_cast<double>(extent->payload) / static_cast<double>(results));
    points *= static_cast<double>(results + taps - 1);
  }
  const auto lanes = static_cast<double>(target.lanes(DType::f32));
  const double weights = points * static_cast<double>(conv.depth * conv.filters);
  const double per_cycle = (is_of_integers(conv) ? 3 : 2) * lanes, bytes = is_of_integers(conv) ? 2 : 4;
  const double products = std::max(tiles * weights / per_cycle, weights * bytes / bytes_per_cycle);
  if (results == 1) return products;
  if (weights > most_transformed_weights) return INFINITY;
  const double vectors = tiles * points * static_cast<double>(conv.depth + conv.filters) / lanes;
  return products + (vectors * cycles_per_transform * static_cast<double>(conv.extents.size()) / 2);
}

bool is_suited(const Convolution& conv, const Target& target) {
  const auto all_are = [](const Tuple& all, int64_t wanted) {
    return std::ranges::all_of(all, [&](const Expr& e) { return e.as_int() == wanted; });
  };
  const bool has_suited_type =
      is_of_integers(conv) ? target.instructions.dot_16bit && conv.depth % 2 == 0 : conv.result.dtype() == DType::f32;
  return has_suited_type && conv.groups == 1 && conv.window.size() <= 2 &&
         std::min(conv.depth, conv.filters) >= target.lanes(DType::f32) && all_are(conv.window, taps) &&
         all_are(conv.strides, 1) && all_are(conv.dilations, 1) && product_of(conv.extents).as_int() > 0 &&
         is_made_of_constants(conv.weights);
}

// Null if plain sums are faster.
std::optional<Points> cheapest_points(const Convolution& conv, const Target& target) {
  std::array<int64_t, 3> sizes{1, 2, 4};
  std::ranges::stable_sort(sizes, {}, [&](int64_t results) { return cost_of(conv, results, target); });
  for (const int64_t results : sizes) {
    if (results == 1) break;
    const Points points(results, is_of_integers(conv));
    if (!is_of_integers(conv) || stays_exact(conv, points)) return points;
  }
  return {};
}

Expr as_factor(const Expr& e) { return is_integer(e.dtype()) ? cast(DType::i16, e) : e; }

// As (tile, points..., depth).
Tensor image_at_points(const Convolution& conv, const Points& points, const Tuple& tiles) {
  const size_t rank = tiles.size();
  Tuple covered;
  for (const Expr& count : tiles) covered.push_back((count * points.results) + (taps - 1));
  const Tensor padded = conv.padded_channels_last(covered);
  const auto in_tile = [&](const Tuple& i) {
    Tuple index{i.front()};
    for (size_t d = 0; d < rank; ++d) index.push_back((i[1 + d] * points.results) + i[1 + rank + d]);
    return as_factor(padded(joined({index, {i.back()}})));
  };
  const Tuple per_tile = joined({Tuple(rank, points.count()), {conv.depth}});
  const Tuple all_tiles = joined({{padded.shape()[0]}, tiles});
  Tensor image = compute(joined({all_tiles, per_tile}), in_tile, "conv.tiles");
  for (size_t d = 0; d < rank; ++d) {
    image = transformed(image, static_cast<int>(1 + rank + d), points.count(),
                        std::bind_front(&Points::of_image, points), "conv.image");
  }
  return op::reshape(image, joined({{product_of(all_tiles)}, per_tile}));
}

// As (points..., depth, filters).
Tensor filters_at_points(const Convolution& conv, const Points& points) {
  Tensor filters = conv.weights_channels_last();
  if (is_of_integers(conv)) filters = op::cast(filters, DType::i16);
  for (int d = 0; d < std::ssize(conv.window); ++d) {
    filters = transformed(filters, d, points.count(), std::bind_front(&Points::of_filter, points), "conv.filters");
  }
  return filters;
}

}  // namespace

Tensor convolve_by_winograd(const Convolution& conv, const Target& target) {
  const std::optional<Points> cheapest = is_suited(conv, target) ? cheapest_points(conv, target) : std::nullopt;
  if (!cheapest) return {};
  const Points& points = *cheapest;

  Tuple tiles;
  for (const Expr& extent : conv.extents) tiles.push_back(ceil_div(extent, points.results));
  const Tensor image = image_at_points(conv, points, tiles), filters = filters_at_points(conv, points);
  const auto product = [&](const Tuple& i) {
    const Axis c = reduce_axis(conv.depth, "c");
    const Tuple point = part_of(i, 1, i.size() - 1);
    const Expr pixel = image(joined({{i.front()}, point, {c}})), weight = filters(joined({point, {c, i.back()}}));
    return sum(op::product_in(conv.result.dtype(), pixel, weight), {c});
  };
  Tensor results = compute(replaced(image.shape(), image.rank() - 1, conv.filters), product, "conv");
  for (int d = 0; d < std::ssize(tiles); ++d) {
    results = transformed(results, 1 + d, points.results, std::bind_front(&Points::to_results, points), "conv.results");
  }
  const auto at_pixel = [&](const Tuple& i) {
    Tuple index{i.front()};
    for (size_t d = 0; d < tiles.size(); ++d) {
      index[0] = (index[0] * tiles[d]) + (i[1 + d] / points.results);
      index.push_back(i[1 + d] % points.results);
    }
    const Expr result = results(joined({index, {i.back()}}));
    return is_of_integers(conv) ? divided_exactly(result, on_all_axes(conv, points.factor())) : result;
  };
  return channels_first(
      compute(joined({{conv.image.shape()[0]}, conv.extents, {conv.filters}}), at_pixel, "conv.pixels"));
}

}  // namespace taut::detail
