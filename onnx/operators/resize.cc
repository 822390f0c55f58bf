// The converters for Resize and Upsample. Scales and positions are fractions of integers, so that an extent stays an
// expression of sizes and the nearest element is found exactly:
//
//   a scale of 0.7 with "asymmetric"    gives the extent    7 * n / 10    and the position    10 * i / 7
#include <fmt/format.h>
#include <taut/ops_images.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx/operators.h"
#include "te/expr/node.h"

namespace taut::importer {
namespace {

Expr as_f64(const Expr& e) { return cast(DType::f64, e); }

std::optional<double> number_in(const Expr& e) {
  return e->op == detail::Op::constant ? std::optional(detail::float_value(as_f64(e))) : std::nullopt;
}

// An axis that is resized by the factor `over / under`.
struct ResizedAxis {
  int axis;
  Expr from, to;
  Expr over, under;
};

// Result i lies at (i * step + start) / divisor in the input.
struct SourceLine {
  Expr step, start, divisor;
};

enum class Coordinates : uint8_t { half_pixel, symmetric, pytorch, corners, asymmetric, tf_nearest, tf_crop };
enum class Rounding : uint8_t { half_down, half_up, down, up };

// The simplest fraction that rounds to this f32, from its continued fraction.
std::pair<int64_t, int64_t> fraction_of(double scale) {
  if (std::isnan(scale) || scale < 0x1p-30 || scale > 0x1p30) throw Error(fmt::format("it has the scale {}", scale));
  std::pair<int64_t, int64_t> before{0, 1};
  std::pair<int64_t, int64_t> now{1, 0};
  for (double rest = scale;; rest = 1 / (rest - std::floor(rest))) {
    const auto whole = static_cast<int64_t>(rest);
    before = std::exchange(now, {(whole * now.first) + before.first, (whole * now.second) + before.second});
    if (static_cast<float>(double(now.first) / double(now.second)) == static_cast<float>(scale)) return now;
  }
}

ResizedAxis scaled_axis(int axis, const Expr& from, const Expr& scale) {
  if (const std::optional<double> known = number_in(scale)) {
    const auto [over, under] = fraction_of(*known);
    if (*known * double(from.as_int().value_or(0)) > 0x1p40) throw Error(fmt::format("it has the scale {}", *known));
    return {axis, from, from * over / under, cast(DType::i64, over), cast(DType::i64, under)};
  }
  // A scale that is made of sizes is mostly the quotient of two extents.
  constexpr int64_t fine = 1 << 24;
  const Expr factor = cast(DType::f32, scale);
  const Expr to = cast(DType::i64, cast(DType::f32, from) * factor);
  const Expr is_quotient = cast(DType::f32, to) / cast(DType::f32, from) == factor;
  return {axis, from, to, select(is_quotient, to, cast(DType::i64, factor * fine)), select(is_quotient, from, fine)};
}

// Gives all axes the least or the greatest of their factors.
void keep_aspect_ratio(std::vector<ResizedAxis>& axes, bool takes_least) {
  Expr over = axes[0].over;
  Expr under = axes[0].under;
  for (const ResizedAxis& axis : axes) {
    const Expr is_better = takes_least ? axis.over * under < over * axis.under : axis.over * under > over * axis.under;
    over = select(is_better, axis.over, over);
    under = select(is_better, axis.under, under);
  }
  for (ResizedAxis& axis : axes) {
    axis = {axis.axis, axis.from, ((2 * axis.from * over) + under) / (2 * under), over, under};
  }
}

SourceLine source_line(const ResizedAxis& axis, Coordinates coordinates) {
  const auto& [_, from, to, over, under] = axis;
  switch (coordinates) {
    case Coordinates::half_pixel: return {2 * under, under - over, 2 * over};
    case Coordinates::symmetric: return {2 * under, (from * over) - (to * under) + under - over, 2 * over};
    case Coordinates::pytorch: return {2 * under, select(to > 1, under - over, 0), 2 * over};
    case Coordinates::asymmetric: return {under, 0, over};
    case Coordinates::tf_nearest: return {2 * under, under, 2 * over};
    case Coordinates::corners:
    case Coordinates::tf_crop: return {from - 1, 0, max(to - 1, 1)};
  }
  return {};
}

// The index of the element that result i takes. With constant factors it is a formula, whose reads can be dense.
std::function<Expr(const Expr&)> nearest_source(const ResizedAxis& axis, const SourceLine& line, Rounding rounding) {
  const Expr half_steps = line.divisor * (rounding == Rounding::up ? 2 : 1);
  const Expr bias = rounding == Rounding::down ? 0 : half_steps - (rounding == Rounding::half_up ? 0 : 1);
  const auto source = [=](const Expr& i) {
    const int64_t common = std::gcd((2 * line.step).as_int().value_or(1), (2 * line.divisor).as_int().value_or(1));
    const auto reduced = [&](const Expr& e) { return e / std::max<int64_t>(common, 1); };
    const Expr index = ((i * reduced(2 * line.step)) + reduced((2 * line.start) + bias)) / reduced(2 * line.divisor);
    return clamp(index, 0, axis.from - 1);
  };
  if (line.step.as_int() && line.divisor.as_int()) return source;
  const Tensor table = compute({axis.to}, source, "sources");
  return [=](const Expr& i) { return clamp(table(i), 0, axis.from - 1); };
}

struct Resizing {
  op::ResampleOptions sampling;
  Coordinates coordinates;
  Rounding rounding;
  bool antialias = false;
};

op::Interpolation resize_mode(const Node& node) {
  using enum op::Interpolation;
  return choice<op::Interpolation>(node, "mode",
                                   {{"nearest", nearest}, {"linear", linear}, {"bilinear", linear}, {"cubic", cubic}});
}

Expr widening_of(const ResizedAxis& axis) {
  if (!axis.over.as_int() || !axis.under.as_int()) return as_f64(axis.under) / as_f64(max(axis.over, 1));
  return std::max(double(*axis.under.as_int()) / double(std::max<int64_t>(*axis.over.as_int(), 1)), 1.0);
}

// One axis after another. Integers are rounded once, at the end.
Tensor interpolated(const Tensor& x, std::vector<ResizedAxis> axes, const Resizing& how,
                    const std::function<Expr(const ResizedAxis&, const Expr& i)>& position) {
  const bool is_wide = x.dtype() == DType::f64 || (is_integer(x.dtype()) && byte_size(x.dtype()) > 2);
  const bool is_nearest = how.sampling.interpolation == op::Interpolation::nearest;
  Tensor image = is_nearest ? x : op::cast(x, is_wide ? DType::f64 : DType::f32);
  // A later axis is read less densely, so it is resized while the image is small: first to grow, and last to shrink.
  const auto turn = [](const ResizedAxis& axis) {
    return number_in(axis.over < axis.under) == 1 ? axis.axis : -axis.axis;
  };
  std::ranges::sort(axes, {}, turn);
  for (const ResizedAxis& axis : axes) {
    op::ResampleOptions sampling = how.sampling;
    if (how.antialias) sampling.widening = widening_of(axis);
    const Tensor positions = compute({axis.to}, [&](const Expr& i) { return position(axis, i); }, "positions");
    image = op::resample(image, positions, axis.axis, sampling);
  }
  if (image.dtype() == x.dtype()) return image;
  return op::cast(is_float(x.dtype()) ? image : op::round(image), x.dtype());
}

Tensor resized(const Tensor& x, std::vector<ResizedAxis> axes, const Resizing& how) {
  std::erase_if(axes, [](const ResizedAxis& axis) { return axis.over.same_as(axis.under); });
  if (how.sampling.interpolation != op::Interpolation::nearest) {
    return interpolated(x, axes, how, [&](const ResizedAxis& axis, const Expr& i) {
      const SourceLine line = source_line(axis, how.coordinates);
      return ((as_f64(i) * as_f64(line.step)) + as_f64(line.start)) / as_f64(line.divisor);
    });
  }
  Tuple shape = x.shape();
  std::vector<std::function<Expr(const Expr&)>> sources(x.rank(), std::identity());
  for (const ResizedAxis& axis : axes) {
    shape[axis.axis] = axis.to;
    sources[axis.axis] = nearest_source(axis, source_line(axis, how.coordinates), how.rounding);
  }
  return compute(shape, [&](Tuple i) {
    for (int d = 0; d < x.rank(); ++d) i[d] = sources[d](i[d]);
    return x(i);
  });
}

// "tf_crop_and_resize" takes a region from data, which lists the starts of the axes and then their ends.
Tensor cropped_and_resized(const Node& node, const std::vector<ResizedAxis>& axes, const Resizing& how) {
  const Tensor x = node.input(0);
  const Tensor region = op::reshape(op::cast(node.input(1), DType::f64), {2, std::ssize(axes)});
  const auto position = [&](const ResizedAxis& axis, const Expr& i) {
    const int64_t k = std::ranges::find(axes, axis.axis, &ResizedAxis::axis) - axes.begin();
    const Expr last = as_f64(axis.from - 1);
    const Expr length = region(1, k) - region(0, k);
    return (region(0, k) * last) +
           select(axis.to > 1, as_f64(i) * length * last / as_f64(axis.to - 1), length * last / 2);
  };
  const Tensor inside = interpolated(x, axes, how, [&](const ResizedAxis& axis, const Expr& i) {
    const Expr at = position(axis, i);
    if (how.sampling.interpolation != op::Interpolation::nearest) return at;
    if (how.rounding == Rounding::half_down) return ceil(at - 0.5);
    if (how.rounding == Rounding::half_up) return floor(at + 0.5);
    return how.rounding == Rounding::down ? floor(at) : ceil(at);
  });
  return compute(inside.shape(), [&](const Tuple& i) {
    Expr is_inside = true;
    for (const ResizedAxis& axis : axes) {
      const Expr at = position(axis, i[axis.axis]);
      is_inside = is_inside && at >= 0 && at <= as_f64(axis.from - 1);
    }
    return select(is_inside, inside(i), cast(x.dtype(), node.attribute<double>("extrapolation_value", 0)));
  });
}

// Upsample, and Resize in opset 10. ONNX Runtime rounds up along an axis that shrinks.
Tensors upsample(const Node& node) {
  Tensor x = node.input(0);
  std::vector<double> listed = node.attribute<std::vector<double>>("scales", {});
  if (node.opset() < 7) listed = {1, 1, node.attribute<double>("height_scale"), node.attribute<double>("width_scale")};
  const Tuple scales = listed.empty() ? node.elements(1) : Tuple(listed.begin(), listed.end());
  if (std::ssize(scales) != x.rank()) throw Error(fmt::format("it has {} scales for {} axes", scales.size(), x.rank()));
  std::vector<ResizedAxis> growing;
  std::vector<ResizedAxis> shrinking;
  for (int d = 0; d < x.rank(); ++d) {
    (number_in(scales[d]).value_or(1) < 1 ? shrinking : growing).push_back(scaled_axis(d, x.shape()[d], scales[d]));
  }
  if (!shrinking.empty()) x = resized(x, shrinking, {{resize_mode(node)}, Coordinates::asymmetric, Rounding::up});
  return {resized(x, growing, {{resize_mode(node)}, Coordinates::asymmetric, Rounding::down})};
}

std::vector<ResizedAxis> axes_to_resize(const Node& node) {
  const Tensor x = node.input(0);
  const Integers named = node.attribute<Integers>("axes", axes_between(0, x.rank()));
  const Tuple scales = node.has_input(2) ? node.elements(2) : Tuple();
  const Tuple sizes = node.has_input(3) ? node.elements(3) : Tuple();
  if (!scales.empty() && !sizes.empty()) throw Error("it has both scales and sizes");
  if (scales.size() + sizes.size() != named.size()) {
    throw Error(fmt::format("it has {} scales or sizes for {} axes", scales.size() + sizes.size(), named.size()));
  }
  std::vector<ResizedAxis> axes;
  for (size_t k = 0; k < named.size(); ++k) {
    const int d = counted_from_0(named[k], x.rank());
    if (std::ranges::count(axes, d, &ResizedAxis::axis) > 0) throw Error(fmt::format("axis {} is named twice", d));
    const Expr from = x.shape()[d];
    const Expr to = sizes.empty() ? Expr() : cast(DType::i64, sizes[k]);
    axes.push_back(sizes.empty() ? scaled_axis(d, from, scales[k]) : ResizedAxis{d, from, to, to, from});
  }
  const int policy =
      choice<int>(node, "keep_aspect_ratio_policy", {{"stretch", 0}, {"not_larger", -1}, {"not_smaller", 1}});
  if (policy != 0 && !sizes.empty()) keep_aspect_ratio(axes, policy < 0);
  return axes;
}

Tensors resize_image(const Node& node) {
  if (node.opset() < 11) return upsample(node);
  using enum Coordinates;
  using enum Rounding;
  const Resizing how{
      {resize_mode(node), node.attribute<double>("cubic_coeff_a", -0.75), 1, flag(node, "exclude_outside")},
      choice<Coordinates>(node, "coordinate_transformation_mode",
                          {{"half_pixel", half_pixel},
                           {"half_pixel_symmetric", symmetric},
                           {"pytorch_half_pixel", pytorch},
                           {"align_corners", corners},
                           {"asymmetric", asymmetric},
                           {"tf_half_pixel_for_nn", tf_nearest},
                           {"tf_crop_and_resize", tf_crop}}),
      choice<Rounding>(
          node, "nearest_mode",
          {{"round_prefer_floor", half_down}, {"round_prefer_ceil", half_up}, {"floor", down}, {"ceil", up}}),
      flag(node, "antialias")};
  if (how.coordinates == tf_crop) return {cropped_and_resized(node, axes_to_resize(node), how)};
  if (node.has_input(1)) node.input(1);  // The region has no effect.
  return {resized(node.input(0), axes_to_resize(node), how)};
}

}  // namespace

Operators resize_operators() {
  return {
      {"Resize",
       {resize_image,
        {"antialias", "axes", "coordinate_transformation_mode", "cubic_coeff_a", "exclude_outside",
         "extrapolation_value", "keep_aspect_ratio_policy", "mode", "nearest_mode"},
        {1, 2, 3}}},
      {"Upsample", {upsample, {"height_scale", "mode", "scales", "width_scale"}, {1}}},
  };
}

}  // namespace taut::importer
