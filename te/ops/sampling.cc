// Values between the elements of a tensor. A position has a few taps along each axis, whose places and weights are
// tables of their own, since all channels share them. For a linear filter at 2.25:
//
//   places = 2, 3    weights = 0.75, 0.25    out = 0.75 * x(2) + 0.25 * x(3)
#include <taut/ops_images.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "te/ops/call.h"

namespace taut::op {
namespace {

// A sum over more taps than this is a loop, and is not written out.
constexpr int64_t most_written_taps = 16;

std::string name_of(Interpolation kind) {
  return std::array{"nearest", "linear", "cubic"}.at(static_cast<size_t>(kind));
}
std::string name_of(GridUnits units) {
  return std::array{"edges", "centers", "elements"}.at(static_cast<size_t>(units));
}
std::string name_of(GridBorder border) {
  return std::array{"zeros", "edge", "reflect"}.at(static_cast<size_t>(border));
}

struct Filter {
  Interpolation kind;
  double cubic_slope;

  // The distance from which the weight is 0.
  int64_t radius() const { return kind == Interpolation::cubic ? 2 : 1; }
  int64_t taps() const { return kind == Interpolation::nearest ? 1 : 2 * radius(); }
  // The place of the first of so many taps, as a float.
  Expr first_tap(const Expr& position, const Expr& taps) const {
    if (kind == Interpolation::nearest) return taut::round(position);
    return taut::floor(position) - taut::cast(position.dtype(), (taps / 2) - 1);
  }
  Expr weight(const Expr& offset) const {
    const Expr d = taut::abs(offset);
    if (kind == Interpolation::nearest) return taut::cast(d.dtype(), 1);
    if (kind == Interpolation::linear) return max(1 - d, 0);
    const Expr inner = ((((cubic_slope + 2) * d) - (cubic_slope + 3)) * d * d) + 1;
    return select(d <= 1, inner, select(d >= 2, 0, cubic_slope * (d - 1) * (d - 2) * (d - 2)));
  }
};

// Narrow places fill as many lanes as f32 values do.
DType place_type(const Expr& extent) { return extent.as_int().value_or(0) <= INT32_MAX ? DType::i32 : DType::i64; }

Expr sum_over_taps(const Expr& count, bool is_written_out, const std::function<Expr(const Expr& tap)>& term) {
  if (!is_written_out) {
    const Axis tap = reduce_axis(count, "tap");
    return sum(term(tap), {tap});
  }
  Expr total = term(0);
  for (int64_t tap = 1; tap < *count.as_int(); ++tap) total = total + term(tap);
  return total;
}

// The type in which elements are weighted.
DType sampling_type(DType type) {
  if (is_float(type)) return working_type(type);
  return byte_size(type) <= 2 ? DType::f32 : DType::f64;
}

// Folds a position back into the range from `low` to `high`, as two mirrors there would.
Expr mirrored(const Expr& position, const Expr& low, const Expr& high) {
  const Expr period = 2 * (high - low);
  const Expr along = taut::abs(position - low);
  const Expr within = along - (taut::floor(along / period) * period);
  return select(period > 0, low + min(within, period - within), low);
}

// One spatial axis of the image that a grid samples.
struct GridAxis {
  Expr extent;
  GridSampleOptions options;

  // A position, or the place of a tap, after the border has had its way.
  Expr bounded(const Expr& position) const {
    const Expr last = taut::cast(position.dtype(), extent - 1);
    const double margin = options.units == GridUnits::edges ? 0.5 : 0;
    switch (options.border) {
      case GridBorder::zeros: return position;
      case GridBorder::edge: return clamp(position, 0, last);
      case GridBorder::reflect:
        return clamp(mirrored(position, taut::cast(last.dtype(), -margin), last + margin), 0, last);
    }
    return {};
  }
  Expr position_of(const Expr& coordinate) const {
    const Expr length = taut::cast(coordinate.dtype(), extent);
    Expr position = coordinate;
    if (options.units == GridUnits::edges) position = (((coordinate + 1) * length) - 1) / 2;
    if (options.units == GridUnits::centers) position = (coordinate + 1) / 2 * (length - 1);
    // A cubic filter reaches over the border from inside it too, so there only its taps are moved.
    if (options.interpolation == Interpolation::cubic) return position;
    return options.border == GridBorder::zeros ? clamp(position, -2, length + 1) : bounded(position);
  }
};

}  // namespace

Tensor resample(const Tensor& x, const Tensor& positions, int64_t axis, const ResampleOptions& options,
                Location where) {
  Call call("resample", {x, positions}, where);
  const bool is_nearest = options.interpolation == Interpolation::nearest;
  call.expect(is_nearest ? Kind::any : Kind::floats, x);
  call.expect(Kind::floats, positions);
  if (positions.rank() != 1) call.refuse("the positions are no vector", "use op::flatten");
  const int along = call.axis(axis, x.rank());
  const Expr extent = x.shape()[along];
  const Expr count = positions.shape()[0];
  const DType counter = place_type(extent);
  call.expect(extent > 0 || count == 0, "axis {} is empty, so it has nothing to sample", {along}, "pad it first");
  expect_index_type(call, counter, extent);
  const std::optional<double> known = options.widening.defined() ? as_number(options.widening) : 0;
  if (known && (std::isnan(*known) || *known < 1 || *known > INT32_MAX)) {
    call.refuse(fmt::format("the widening is {}", *known), "give a factor from 1 to 2^31");
  }

  const Filter filter{options.interpolation, options.cubic_slope};
  const Expr widening = max(taut::cast(DType::f64, options.widening), 1);
  const Expr reach = known ? call.integer(static_cast<int64_t>(std::ceil(*known * double(filter.radius()))))
                           : taut::cast(DType::i64, taut::ceil(widening * filter.radius()));
  const Expr taps = is_nearest ? call.integer(1) : 2 * reach;
  const auto position = [&](const Expr& i) { return taut::cast(DType::f64, positions(i)); };
  const auto place = [&](const Expr& tap, const Expr& i) {
    return filter.first_tap(position(i), taps) + taut::cast(DType::f64, tap);
  };
  const auto raw_weight = [&](const Expr& tap, const Expr& i) {
    const Expr weight = filter.weight((place(tap, i) - position(i)) / widening);
    if (!options.exclude_outside) return weight;
    return select(place(tap, i) >= 0 && place(tap, i) < taut::cast(DType::f64, extent), weight, 0);
  };
  const auto weight = [&](const Tuple& i) {
    if (known == 1 && !options.exclude_outside) return taut::cast(working_type(x.dtype()), raw_weight(i[0], i[1]));
    const Expr total = sum_over_taps(taps, false, [&](const Expr& tap) { return raw_weight(tap, i[1]); });
    return taut::cast(working_type(x.dtype()), raw_weight(i[0], i[1]) / select(total == 0, 1, total));
  };
  const TypedAttributes attributes{{"axis", along},
                                   {"interpolation", name_of(options.interpolation)},
                                   {"cubic_slope", options.cubic_slope},
                                   {"widening", known ? Expr(*known) : widening},
                                   {"exclude_outside", options.exclude_outside}};
  return call.define(attributes, [&] {
    const Tensor places =
        call.compute({taps, count}, [&](const Tuple& i) { return taut::cast(counter, place(i[0], i[1])); }, "places");
    const Tensor weights = is_nearest ? Tensor() : call.compute({taps, count}, weight, "weights");
    const auto element = [&](const Tuple& i) {
      const auto at = [&](const Expr& tap) {
        const Expr inside = clamp(places(tap, i[along]), 0, taut::cast(counter, extent - 1));
        return call.checked(x(replaced(i, along, inside)));
      };
      if (is_nearest) return at(0);
      const auto term = [&](const Expr& tap) { return weights(tap, i[along]) * widened(at(tap)); };
      return taut::cast(x.dtype(), sum_over_taps(taps, taps.as_int().value_or(INT64_MAX) <= most_written_taps, term));
    };
    return call.compute(replaced(x.shape(), along, count), element);
  });
}

Tensor resize(const Tensor& x, const Shape& shape, const ResizeOptions& options, Location where) {
  const Call call("resize", {x}, where);
  const bool is_nearest = options.interpolation == Interpolation::nearest;
  call.expect(is_nearest ? Kind::any : Kind::numbers, x);
  const Tuple extents = call.integers(shape);
  if (std::ssize(extents) != x.rank()) {
    call.refuse(fmt::format("the shape has {} axes", extents.size()), "give one extent for each axis");
  }
  const auto along = [&](const Tensor& image, int d) {
    const Expr from = taut::cast(DType::f64, x.shape()[d]);
    const Expr to = taut::cast(DType::f64, extents[d]);
    const auto position = [&](const Tuple& i) {
      const Expr k = taut::cast(DType::f64, i[0]);
      const Expr exact = options.align_corners ? k * (from - 1) / max(to - 1, 1) : ((k + 0.5) * from / to) - 0.5;
      return is_nearest ? taut::floor(exact + 0.5) : exact;
    };
    ResampleOptions sampling{options.interpolation, options.cubic_slope, 1, options.antialias};
    if (options.antialias) {
      const std::optional<double> known_from = as_number(x.shape()[d]);
      const std::optional<double> known_to = as_number(extents[d]);
      sampling.widening =
          known_from && known_to ? std::max(*known_from / std::max(*known_to, 1.0), 1.0) : max(from / max(to, 1), 1);
    }
    return resample(image, call.compute({extents[d]}, position, "positions"), d, sampling, where);
  };
  const TypedAttributes attributes{{"shape", extents},
                                   {"interpolation", name_of(options.interpolation)},
                                   {"align_corners", options.align_corners},
                                   {"antialias", options.antialias},
                                   {"cubic_slope", options.cubic_slope}};
  return call.define(attributes, [&] {
    Tensor image = is_nearest ? x : cast(x, sampling_type(x.dtype()), where);
    for (int d = x.rank() - 1; d >= 0; --d) {
      if (!extents[d].same_as(x.shape()[d])) image = along(image, d);
    }
    const bool rounds = image.dtype() != x.dtype() && is_integer(x.dtype());
    return call.compute(
        extents, [&](const Tuple& i) { return taut::cast(x.dtype(), rounds ? taut::round(image(i)) : image(i)); });
  });
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options, Location where) {
  Call call("grid_sample", {x, grid}, where);
  call.expect(Kind::floats, grid);
  if (x.rank() < 3 || grid.rank() < 2) {
    call.refuse(fmt::format("the image has {} axes, and the grid {}", x.rank(), grid.rank()),
                "give (batch, channels, space...) and (batch, points..., coordinates)");
  }
  const int rank = x.rank() - 2;
  const Expr batch = call.same_extent(x.shape()[0], grid.shape()[0], "the batches of the image and of the grid");
  call.same_extent(grid.shape().back(), call.integer(rank), "the coordinates of a point and the spatial axes");
  for (int d = 2; d < x.rank(); ++d) {
    call.expect(x.shape()[d] > 0, "axis {} is empty, so it has nothing to sample", {d}, "pad it first");
    expect_index_type(call, place_type(x.shape()[d]), x.shape()[d]);
  }
  const Tuple points = part_of(grid.shape(), 1, grid.rank() - 1);
  const Filter filter{options.interpolation, -0.75};
  const DType type = sampling_type(x.dtype());
  const Expr taps = call.integer(filter.taps());

  // The places and the weights along axis d, as (batch, taps, points...). The place of a zero is -1.
  const auto tables = [&](int d) {
    const GridAxis axis{x.shape()[2 + d], options};
    const auto entry = [&](const Tuple& i) {
      const Expr coordinate = grid(joined({{i[0]}, part_of(i, 2, i.size()), {rank - 1 - d}}));
      const Expr position = axis.position_of(call.checked(widened(coordinate)));
      const Expr tap = filter.first_tap(position, taps) + taut::cast(position.dtype(), i[1]);
      const Expr place = axis.bounded(tap);
      const Expr is_inside = place >= 0 && place < taut::cast(place.dtype(), axis.extent);
      return Tuple{taut::cast(place_type(axis.extent), select(is_inside, place, -1)),
                   taut::cast(type, filter.weight(tap - position))};
    };
    return compute_tuple(joined({{batch, taps}, points}), entry, "grid_sample.taps", where);
  };
  const TypedAttributes attributes{{"interpolation", name_of(options.interpolation)},
                                   {"units", name_of(options.units)},
                                   {"border", name_of(options.border)}};
  return call.define(attributes, [&] {
    std::vector<std::vector<Tensor>> of_axis;
    for (int d = 0; d < rank; ++d) of_axis.push_back(tables(d));
    const auto term = [&](const Tuple& i, const Tuple& tap) {
      Tuple index{i[0], i[1]};
      Expr is_inside = true;
      Expr weight = taut::cast(type, 1);
      for (int d = 0; d < rank; ++d) {
        const Tuple entry = replaced(i, 1, tap[d]);
        const Expr place = of_axis[d][0](entry);
        if (options.border == GridBorder::zeros) is_inside = is_inside && place >= 0;
        index.push_back(clamp(place, 0, taut::cast(place.dtype(), x.shape()[2 + d] - 1)));
        weight = weight * of_axis[d][1](entry);
      }
      const Expr value = select(is_inside, x(index), taut::cast(x.dtype(), 0));
      return filter.kind == Interpolation::nearest ? value : weight * taut::cast(type, value);
    };
    const double corners = std::pow(filter.taps(), rank);
    if (corners > INT32_MAX) call.refuse(fmt::format("each point has {} taps", corners), "sample fewer axes");
    return call.compute(joined({{batch, x.shape()[1]}, points}), [&](const Tuple& i) {
      const auto at_corner = [&](Expr corner) {
        Tuple tap;
        for (int d = 0; d < rank; ++d, corner = corner / taps) tap.push_back(corner % taps);
        return term(i, tap);
      };
      return taut::cast(x.dtype(),
                        sum_over_taps(static_cast<int64_t>(corners), corners <= most_written_taps, at_corner));
    });
  });
}

}  // namespace taut::op
