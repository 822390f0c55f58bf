// A tile of m results of a filter of 3 taps takes only m + 2 products, if all are polynomials evaluated at m + 2
// points:
//
//   results = from_points(filter_at_points(w) * image_at_points(x))
//
// The transforms go along each spatial axis in turn, and between them lies one matrix product for each point. For
// 4 x 4 tiles that is 36 products in place of 144.
#include <array>
#include <cmath>

#include "graph/channels_last.h"
#include "graph/convolutions.h"
#include "graph/rules.h"
#include "te/ops/call.h"

namespace taut::detail {
namespace {

using op::joined;
using op::part_of;
using op::replaced;

constexpr int64_t taps = 3;
// The transformed weights of one convolution are kept up to this size.
constexpr double most_transformed_weights = 1 << 22;

// The points are 0, each of `pairs` with both signs, and infinity. These lose fewer digits than 1 and 2 do.
class Points {
 public:
  explicit Points(int64_t results)
      : results(results), pairs_(results == 4 ? std::vector{0.625, 1.5} : std::vector{1.0}) {}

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

  // Each is divided by the product of its distances from the other points.
  Tuple of_filter(const Tuple& g) const {
    std::vector<double> points{0};
    for (const double p : pairs_) points.insert(points.end(), {p, -p});
    Tuple values;
    for (const double p : points) {
      double distances = 1;
      for (const double q : points) distances *= p == q ? 1 : p - q;
      values.push_back((p == 0 ? g[0] : g[0] + scaled(g[1], p) + scaled(g[2], p * p)) * (1 / distances));
    }
    values.push_back(g[2]);
    return values;
  }

  Tuple to_results(const Tuple& m) const {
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

  static Expr scaled(const Expr& e, double factor) { return factor == 1 ? e : e * factor; }

  // x^power times the product of x^2 - p^2 over the pairs from `first` on, but for one.
  Expr over_pairs(const Tuple& d, size_t power, size_t left_out, size_t first = 0) const {
    if (first == pairs_.size()) return d[power];
    if (first == left_out) return over_pairs(d, power, left_out, first + 1);
    return over_pairs(d, power + 2, left_out, first + 1) -
           scaled(over_pairs(d, power, left_out, first + 1), pairs_[first] * pairs_[first]);
  }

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
  const double products = std::max(tiles * weights / (2 * lanes), weights * sizeof(float) / bytes_per_cycle);
  if (results == 1) return products;
  if (weights > most_transformed_weights) return INFINITY;
  const double vectors = tiles * points * static_cast<double>(conv.depth + conv.filters) / lanes;
  return products + (vectors * cycles_per_transform * static_cast<double>(conv.extents.size()) / 2);
}

bool is_suited(const Convolution& conv, const Target& target) {
  const auto all_are = [](const Tuple& all, int64_t wanted) {
    return std::ranges::all_of(all, [&](const Expr& e) { return e.as_int() == wanted; });
  };
  return conv.result.dtype() == DType::f32 && conv.groups == 1 && conv.window.size() <= 2 &&
         std::min(conv.depth, conv.filters) >= target.lanes(DType::f32) && all_are(conv.window, taps) &&
         all_are(conv.strides, 1) && all_are(conv.dilations, 1) && product_of(conv.extents).as_int() > 0 &&
         is_made_of_constants(conv.weights);
}

// As (tile, points..., depth).
Tensor image_at_points(const Convolution& conv, const Points& points, const Tuple& tiles) {
  const size_t rank = tiles.size();
  Tuple covered;
  for (const Expr& count : tiles) covered.push_back((count * points.results) + (taps - 1));
  const Tensor padded = conv.padded_channels_last(covered);
  const auto in_tile = [&](const Tuple& i) {
    Tuple index{i.front()};
    for (size_t d = 0; d < rank; ++d) index.push_back((i[1 + d] * points.results) + i[1 + rank + d]);
    return padded(joined({index, {i.back()}}));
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
  for (int d = 0; d < std::ssize(conv.window); ++d) {
    filters = transformed(filters, d, points.count(), std::bind_front(&Points::of_filter, points), "conv.filters");
  }
  return filters;
}

}  // namespace

Tensor convolve_by_winograd(const Convolution& conv, const Target& target) {
  if (!is_suited(conv, target)) return {};
  const Points points(std::ranges::min(std::array<int64_t, 3>{1, 2, 4}, {},
                                       [&](int64_t results) { return cost_of(conv, results, target); }));
  if (points.results == 1) return {};

  Tuple tiles;
  for (const Expr& extent : conv.extents) tiles.push_back(ceil_div(extent, points.results));
  const Tensor image = image_at_points(conv, points, tiles), filters = filters_at_points(conv, points);
  const auto product = [&](const Tuple& i) {
    const Axis c = reduce_axis(conv.depth, "c");
    const Tuple point = part_of(i, 1, i.size() - 1);
    return sum(image(joined({{i.front()}, point, {c}})) * filters(joined({point, {c, i.back()}})), {c});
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
    return results(joined({index, {i.back()}}));
  };
  return channels_first(
      compute(joined({{conv.image.shape()[0]}, conv.extents, {conv.filters}}), at_pixel, "conv.pixels"));
}

}  // namespace taut::detail
