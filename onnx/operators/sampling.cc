// The converters that read an image at places which come from data.
#include <fmt/format.h>
#include <taut/ops_images.h>

#include "onnx/operators/windows.h"

namespace taut::importer {
namespace {

DType coordinate_type(const Tensor& x) {
  if (!is_float(x.dtype())) throw Error(fmt::format("\"{}\" must hold floats", x.name()));
  return x.dtype() == DType::f64 ? DType::f64 : DType::f32;
}

Tensors grid_sample(const Node& node) {
  using enum op::Interpolation;
  using enum op::GridBorder;
  if (node.input(0).rank() != node.input(1).rank()) throw Error("its image and its grid differ in rank");
  return {op::grid_sample(
      node.input(0), node.input(1),
      {choice<op::Interpolation>(
           node, "mode",
           {{"linear", linear}, {"bilinear", linear}, {"nearest", nearest}, {"cubic", cubic}, {"bicubic", cubic}}),
       flag(node, "align_corners") ? op::GridUnits::centers : op::GridUnits::edges,
       choice<op::GridBorder>(node, "padding_mode", {{"zeros", zeros}, {"border", edge}, {"reflection", reflect}})})};
}

Tensors affine_grid(const Node& node) {
  Tuple shape = node.elements(1);
  const int rank = static_cast<int>(shape.size()) - 2;
  if (rank < 1) throw Error("its size has no spatial axis");
  const DType type = coordinate_type(node.input(0));
  const Tensor theta = op::cast(op::reshape(node.input(0), {shape[0], rank, rank + 1}), type);
  shape.erase(shape.begin() + 1);
  shape.emplace_back(rank);
  return {compute(shape, [&](const Tuple& i) {
    Expr total = theta(i[0], i.back(), rank);
    for (int d = 1; d <= rank; ++d) {
      const Expr along = flag(node, "align_corners") ? cast(type, 2 * i[d]) / cast(type, max(shape[d] - 1, 1))
                                                     : cast(type, (2 * i[d]) + 1) / cast(type, shape[d]);
      total = total + (theta(i[0], i.back(), rank - d) * (along - 1));
    }
    return cast(node.input(0).dtype(), total);
  })};
}

// Samples the image once for each tap, and then convolves those samples with a window of one.
Tensors deform_conv(const Node& node) {
  const Tensor x = node.input(0);
  const Tensor weights = node.input(1);
  const std::vector<WindowSteps> steps = window_steps(node, x.rank());
  if (weights.rank() != x.rank()) throw Error("its image and its weights differ in rank");
  const int rank = x.rank() - 2;
  const auto sets = node.attribute<int64_t>("offset_group", 1);
  if (sets < 1) throw Error(fmt::format("its offset_group is {}", sets));
  const DType type = coordinate_type(x);
  const Tuple space(x.shape().begin() + 2, x.shape().end());
  const auto before = [](Tuple leading, const Tuple& rest) {
    leading.insert(leading.end(), rest.begin(), rest.end());
    return leading;
  };
  Tuple places;
  Expr taps = 1;
  for (int d = 0; d < rank; ++d) {
    places.push_back(steps[d].places(space[d], weights.shape()[2 + d]));
    taps = taps * weights.shape()[2 + d];
  }
  // Each set of channels that shares its offsets counts as an image of its own.
  const Expr images = x.shape()[0] * sets;
  const Tensor offsets = op::reshape(op::cast(node.input(2), type), before({images, taps, rank}, places));
  const Tensor grid = compute(before({images, taps}, before(places, {rank})), [&](const Tuple& i) {
    Expr tap = i[1];
    Expr place = 0;
    for (int d = rank - 1; d >= 0; --d) {
      const Expr along = (i[2 + d] * steps[d].stride) + (tap % weights.shape()[2 + d] * steps[d].dilation);
      place = select(i.back() == rank - 1 - d, along - steps[d].before, place);
      tap = tap / weights.shape()[2 + d];
    }
    return cast(type, place) + offsets(before({i[0], i[1], rank - 1 - i.back()}, {i.begin() + 2, i.end() - 1}));
  });
  const Tensor image = op::reshape(op::cast(x, type), before({images, x.shape()[1] / sets}, space));
  Tensor samples = op::grid_sample(image, grid, {.units = op::GridUnits::elements});
  if (node.has_input(4)) {
    samples = op::multiply(samples, op::reshape(op::cast(node.input(4), type), before({images, 1, taps}, places)));
  }
  const Tensor y = op::conv(
      op::reshape(samples, before({x.shape()[0], x.shape()[1] * taps}, places)),
      op::reshape(op::cast(weights, type), before({weights.shape()[0], weights.shape()[1] * taps}, Tuple(rank, 1))),
      {.groups = conv_options(node, weights).groups});
  return {with_channel_bias(node, 3, op::cast(y, x.dtype()))};
}

// Input 1, scaled to the image. Each row ends in x1, y1, x2, y2.
Tensor regions_of(const Node& node, int columns) {
  if (node.input(0).rank() != 4 || node.input(1).rank() != 2) throw Error("its inputs must have four and two axes");
  const Tensor regions = op::reshape(node.input(1), {node.input(1).shape()[0], columns});
  return op::cast(regions, coordinate_type(node.input(0)));
}

// The evenly spaced samples that one bin of a region has along one axis of an image.
struct BinSamples {
  Expr start, spacing, count, extent;
  Axis sample;

  // With a ratio of 0 there is about one sample for each element.
  BinSamples(const Expr& start, const Expr& length, int64_t ratio, const Expr& extent) : start(start), extent(extent) {
    count = ratio > 0 ? cast(start.dtype(), ratio) : max(ceil(length), 0);
    spacing = length / count;
    // A region may be far larger than the image. Of the zeros out there, a few at each end are enough.
    const Expr all = cast(DType::i64, count);
    const Expr first = max(min(cast(DType::i64, ((-1 - start) / spacing) - 2), all - 1), 0);
    sample = ratio > 0 ? reduce_axis(ratio) : reduce_axis(first, first + min(all - first, (2 * extent) + 8));
  }
  Expr position() const { return start + ((cast(start.dtype(), sample) + 0.5) * spacing); }
  // Of the neighbour before the sample or after it.
  Expr place(int side) const { return clamp(clamp(cast(DType::i64, position()), 0, extent - 1) + side, 0, extent - 1); }
  Expr weight(int side) const {
    const Expr limit = cast(start.dtype(), extent);
    const Expr inside = clamp(position(), 0, limit - 1);
    const Expr beyond = inside - floor(inside);
    return select(position() >= -1 && position() <= limit, side == 0 ? 1 - beyond : beyond, 0);
  }
};

Tensors roi_align(const Node& node) {
  const Tensor regions = op::multiply(regions_of(node, 4), node.attribute<double>("spatial_scale", 1));
  const Tensor x = node.input(0);
  const DType type = regions.dtype();
  const Tensor images = op::reshape(node.input(2), {regions.shape()[0]});
  const bool is_max = choice<bool>(node, "mode", {{"avg", false}, {"max", true}});
  const bool is_centered = choice<bool>(node, "coordinate_transformation_mode",
                                        {{"half_pixel", node.opset() >= 16}, {"output_half_pixel", false}});
  const auto ratio = node.attribute<int64_t>("sampling_ratio", 0);
  if (ratio < 0 || ratio > 4096) throw Error(fmt::format("its sampling_ratio is {}", ratio));
  const Integers bins{node.attribute<int64_t>("output_height", 1), node.attribute<int64_t>("output_width", 1)};
  // The channels come last, since they share all that is worked out for a sample.
  const Tensor pooled = compute({regions.shape()[0], bins[0], bins[1], x.shape()[1]}, [&](const Tuple& i) {
    const auto samples_along = [&](int d) {
      const Expr length = regions(i[0], 3 - d) - regions(i[0], 1 - d);
      const Expr bin = (is_centered ? length : max(length, 1)) / cast(type, bins[d]);
      const Expr start = regions(i[0], 1 - d) - (is_centered ? 0.5 : 0) + (cast(type, i[1 + d]) * bin);
      return BinSamples(start, bin, ratio, x.shape()[2 + d]);
    };
    const BinSamples rows = samples_along(0);
    const BinSamples columns = samples_along(1);
    const auto corner = [&](int down, int right) {
      const Expr pixel = x(images(i[0]), i[3], rows.place(down), columns.place(right));
      return rows.weight(down) * columns.weight(right) * cast(type, pixel);
    };
    const std::vector<Axis> samples{rows.sample, columns.sample};
    if (is_max) return reduce_max(max(max(corner(0, 0), corner(0, 1)), max(corner(1, 0), corner(1, 1))), samples);
    return sum((corner(0, 0) + corner(0, 1) + corner(1, 0) + corner(1, 1)) * (1 / (rows.count * columns.count)),
               samples);
  });
  return {compute({regions.shape()[0], x.shape()[1], bins[0], bins[1]}, [&](const Tuple& i) {
    const Expr value = pooled(i[0], i[2], i[3], i[1]);
    return cast(x.dtype(), is_max ? select(value == lowest(type), 0, value) : value);
  })};
}

Tensors max_roi_pool(const Node& node) {
  const Tensor regions = regions_of(node, 5);
  const Tensor x = node.input(0);
  const DType type = regions.dtype();
  const auto bins = node.attribute<Integers>("pooled_shape");
  if (bins.size() != 2) throw Error("its pooled_shape must have two extents");
  return {compute({regions.shape()[0], x.shape()[1], bins[0], bins[1]}, [&](const Tuple& i) {
    const auto corner = [&](int column) {
      const Expr exact = regions(i[0], column) * node.attribute<double>("spatial_scale", 1);
      return select(exact < 0, ceil(exact - 0.5), floor(exact + 0.5));
    };
    std::vector<Axis> pixels;
    Expr is_empty = false;
    for (int d = 0; d < 2; ++d) {
      const Expr bin = max(corner(4 - d) - corner(2 - d) + 1, 1) / cast(type, bins[d]);
      const auto inside = [&](const Expr& offset) {
        return clamp(cast(DType::i64, corner(2 - d) + offset), 0, x.shape()[2 + d]);
      };
      const Expr begin = inside(floor(cast(type, i[2 + d]) * bin));
      const Expr end = inside(ceil(cast(type, i[2 + d] + 1) * bin));
      pixels.push_back(reduce_axis(begin, end));
      is_empty = is_empty || end <= begin;
    }
    return select(is_empty, 0, reduce_max(x(cast(DType::i64, regions(i[0], 0)), i[1], pixels[0], pixels[1]), pixels));
  })};
}

}  // namespace

Operators sampling_operators() {
  return {
      {"AffineGrid", {affine_grid, {"align_corners"}, {1}}},
      {"DeformConv", {deform_conv, {"dilations", "group", "kernel_shape", "offset_group", "pads", "strides"}}},
      {"GridSample", {grid_sample, {"align_corners", "mode", "padding_mode"}}},
      {"MaxRoiPool", {max_roi_pool, {"pooled_shape", "spatial_scale"}}},
      {"RoiAlign",
       {roi_align,
        {"coordinate_transformation_mode", "mode", "output_height", "output_width", "sampling_ratio",
         "spatial_scale"}}},
  };
}

}  // namespace taut::importer
