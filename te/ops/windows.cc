// Convolution and pooling: operators that slide a window over the spatial axes of an image. Along one axis:
//
//   padded(p) = p - before is inside the image ? x(p - before) : fill
//   out(i)    = a reduction over the taps w of padded(i * stride + w * dilation)
#include <taut/ops_integer.h>

#include "te/ops/call.h"
#include "te/ops/extents.h"

namespace taut::op {
namespace {

constexpr int leading_axes = 2;  // The batch and the channels.

// How a window moves along one axis.
struct WindowAxis {
  Expr extent;         // Of the image.
  Expr window;         // The number of taps.
  Expr before, after;  // The padding.
  int64_t stride, dilation;
  Expr results = {};  // The number of places that the window takes.

  // How many taps of a result's window lie from `begin` up to `end`, in the image's own positions.
  Expr taps_within(const Expr& result, const Expr& begin, const Expr& end) const {
    const Expr start = (result * stride) - before;
    const Expr first_tap = max(ceil_div(begin - start, dilation), 0);
    const Expr end_tap = min(ceil_div(end - start, dilation), window);
    return max(end_tap - first_tap, 0);
  }
};

// All the windows of one call. The constructor checks the options, and works out the padding and the result's shape.
class Windows {
 public:
  Windows(Call& call, const Tensor& x, const Tuple& window, const PoolOptions& options)
      : call_(call), x_(x), overhangs_(options.partial_windows) {
    if (window.empty() || x.rank() != leading_axes + std::ssize(window)) {
      call.refuse(fmt::format("the window has {} axes, and the image {}", window.size(), x.rank()),
                  "give the image as (batch, channels, one axis for each of the window's)");
    }
    if (options.padding != Padding::given && !(options.pad_before.empty() && options.pad_after.empty())) {
      call.refuse("the padding is both given and left to be worked out", "leave out pad_before and pad_after");
    }
    const auto list = [&](std::string_view name, const std::vector<int64_t>& given, int64_t least) {
      return one_per_spatial_axis(call, name, given, window.size(), least);
    };
    const std::vector<int64_t> strides = list("strides", options.strides, 1);
    const std::vector<int64_t> dilations = list("dilations", options.dilations, 1);
    const std::vector<int64_t> before = list("pad_before", options.pad_before, 0);
    const std::vector<int64_t> after = list("pad_after", options.pad_after, 0);
    for (size_t d = 0; d < window.size(); ++d) {
      const WindowAxis axis{.extent = x.shape()[leading_axes + d],
                            .window = window[d],
                            .before = call.integer(before[d]),
                            .after = call.integer(after[d]),
                            .stride = strides[d],
                            .dilation = dilations[d]};
      call.expect(axis.window > 0, "the window has extent {}", {axis.window}, "make it at least 1");
      axes_.push_back(options.padding == Padding::given ? with_given_padding(axis)
                                                        : with_same_padding(axis, options.padding));
    }
    attributes = {{"window", window},
                  {"strides", strides},
                  {"dilations", dilations},
                  {"pad_before", each(&WindowAxis::before)},
                  {"pad_after", each(&WindowAxis::after)}};
  }

  const std::vector<WindowAxis>& axes() const { return axes_; }
  Tuple result_shape(const Expr& channels) const {
    return joined({{x_.shape()[0], channels}, each(&WindowAxis::results)});
  }

  // The image with `fill` around it: a stage of its own, so that the loops over a window have no conditions.
  Tensor padded(const Expr& fill) const {
    Tuple shape = part_of(x_.shape(), 0, leading_axes);
    bool is_needed = overhangs_;
    for (const WindowAxis& axis : axes_) {
      // A partial window hangs over the end of the padding by less than a stride.
      shape.push_back(axis.before + axis.extent + axis.after + (overhangs_ ? axis.stride - 1 : 0));
      is_needed = is_needed || (axis.before + axis.after).as_int() != 0;
    }
    const auto element = [&](Tuple i) {
      Expr is_inside = true;
      for (size_t d = 0; d < axes_.size(); ++d) {
        Expr& position = i[leading_axes + d];
        position = position - axes_[d].before;
        is_inside = is_inside && position >= 0 && position < axes_[d].extent;
      }
      return select(is_inside, x_(i), fill);
    };
    return is_needed ? call_.compute(shape, element, "padded") : x_;
  }

  // One reduction axis for each axis of the window.
  std::vector<Axis> taps() const {
    std::vector<Axis> axes;
    for (const WindowAxis& axis : axes_) axes.push_back(reduce_axis(axis.window, fmt::format("w{}", axes.size())));
    return axes;
  }

  // The index into `padded` of a tap of the window of result `i`.
  Tuple index_of_tap(Tuple i, const std::vector<Axis>& taps) const {
    for (size_t d = 0; d < axes_.size(); ++d) {
      i[leading_axes + d] = (i[leading_axes + d] * axes_[d].stride) + (taps[d] * axes_[d].dilation);
    }
    return i;
  }

  TypedAttributes attributes;

 private:
  // From the first tap to the last: 3 taps at a dilation of 2 span 5 positions.
  Expr span_of(const WindowAxis& axis) const {
    return product_of_extents(call_, axis.window - 1, call_.integer(axis.dilation)) + 1;
  }

  // There is one result for each stride of the image, and as much padding as that takes.
  WindowAxis with_same_padding(WindowAxis axis, Padding padding) const {
    axis.results = ceil_div(axis.extent, axis.stride);
    const Expr total = max(((axis.results - 1) * axis.stride) + span_of(axis) - axis.extent, 0);
    axis.before = (total + (padding == Padding::same_lower ? 1 : 0)) / 2;
    axis.after = total - axis.before;
    return axis;
  }

  // There are as many results as fit.
  WindowAxis with_given_padding(WindowAxis axis) const {
    const Expr span = span_of(axis);
    const Expr room = axis.before + axis.extent + axis.after - span;  // How far the first window can move.
    if (overhangs_) {
      // A last, partial window counts only if it starts before the padding at the end.
      axis.results = min(ceil_div(room, axis.stride) + 1, ceil_div(axis.before + axis.extent, axis.stride));
    } else {
      axis.results = (room / axis.stride) + 1;
    }
    if (axis.results.as_int().value_or(1) <= 0 && axis.extent.as_int() != 0) {
      call_.refuse(fmt::format("a window that spans {} does not fit in a padded axis of {}", span, room + span),
                   "pad more, or use a smaller window");
    }
    return axis;
  }

  Tuple each(Expr WindowAxis::* member) const {
    Tuple all;
    for (const WindowAxis& axis : axes_) all.push_back(axis.*member);
    return all;
  }

  Call& call_;
  Tensor x_;
  bool overhangs_;
  std::vector<WindowAxis> axes_;
};

Tensor convolution(Call& call, const Tensor& x, const Tensor& weights, const ConvOptions& options, DType type) {
  const Tuple window = part_of(weights.shape(), std::min(leading_axes, weights.rank()), weights.rank());
  Windows windows(call, x, window,
                  {options.strides, options.dilations, options.pad_before, options.pad_after, options.padding});
  const int64_t groups = options.groups;
  if (groups < 1) call.refuse(fmt::format("there are {} groups", groups), "give at least 1");
  const Expr filters = weights.shape()[0];
  const Expr depth = weights.shape()[1];
  call.expect(filters % groups == 0, "{} output channels do not make {} equal groups", {filters, groups},
              "use a multiple of the groups");
  call.same_extent(x.shape()[1], product_of_extents(call, depth, call.integer(groups)),
                   "the channels of the image and those that the weights take");
  windows.attributes["groups"] = groups;
  return call.define(windows.attributes, [&] {
    const Tensor image = windows.padded(0);
    return call.compute(windows.result_shape(filters), [&](const Tuple& i) {
      const Axis channel = reduce_axis(depth, "c");
      std::vector<Axis> axes = windows.taps();
      // Each group of filters sees `depth` channels of its own.
      const Expr group = groups == 1 ? 0 : i[1] / (filters / groups);
      const Expr pixel = image(replaced(windows.index_of_tap(i, axes), 1, (group * depth) + channel));
      axes.insert(axes.begin(), channel);
      const Expr weight = weights(joined({{i[1]}, {axes.begin(), axes.end()}}));
      return sum(product_in(type, call.checked(pixel), weight), axes, {.result = type});
    });
  });
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weights, const ConvOptions& options, Location where) {
  Call call("conv", {x, weights}, where);
  call.expect(Kind::numbers, x);
  return convolution(call, x, weights, options, call.common_type(x.dtype(), weights.dtype()));
}

Tensor widening_conv(const Tensor& x, const Tensor& weights, const ConvOptions& options, Location where) {
  Call call("widening_conv", {x, weights}, where);
  for (const Tensor& factor : {x, weights}) call.expect(Kind::short_integers, factor);
  return convolution(call, x, weights, options, DType::i32);
}

Tensor max_pool(const Tensor& x, const Shape& window, const PoolOptions& options, Location where) {
  Call call("max_pool", {x}, where);
  Windows windows(call, x, call.integers(window), options);
  windows.attributes["partial_windows"] = options.partial_windows;
  return call.define(windows.attributes, [&] {
    const Tensor image = windows.padded(lowest(x.dtype()));
    return call.compute(windows.result_shape(x.shape()[1]), [&](const Tuple& i) {
      const std::vector<Axis> taps = windows.taps();
      return taut::reduce_max(call.checked(image(windows.index_of_tap(i, taps))), taps);
    });
  });
}

Tensor argmax_pool(const Tensor& x, const Shape& window, const PoolOptions& options, Location where) {
  Call call("argmax_pool", {x}, where);
  Windows windows(call, x, call.integers(window), options);
  windows.attributes["partial_windows"] = options.partial_windows;
  // Narrow positions fill as many lanes as f32 values do.
  const Expr area = product_of(part_of(x.shape(), leading_axes, x.rank()));
  const DType counter = area.as_int().value_or(INT64_MAX) <= INT32_MAX ? DType::i32 : DType::i64;
  return call.define(windows.attributes, [&] {
    const Tensor image = windows.padded(lowest(x.dtype()));
    const Tuple shape = windows.result_shape(x.shape()[1]);
    const auto greatest = [&](const Tuple& i) {
      const std::vector<Axis> taps = windows.taps();
      return taut::reduce_max(image(windows.index_of_tap(i, taps)), taps);
    };
    const Tensor peak = call.compute(shape, greatest, "max");
    const auto first_at_peak = [&](const Tuple& i) {
      const std::vector<Axis> taps = windows.taps();
      const Tuple index = windows.index_of_tap(i, taps);
      Expr is_wanted = image(index) == peak(i) || image(index) != image(index);
      Expr position = call.integer(0);
      for (size_t d = 0; d < taps.size(); ++d) {
        const WindowAxis& axis = windows.axes()[d];
        const Expr along = index[leading_axes + d] - axis.before;
        is_wanted = is_wanted && along >= 0 && along < axis.extent;
        position = (position * axis.extent) + along;
      }
      return taut::reduce_min(select(is_wanted, taut::cast(counter, position), highest(counter)), taps);
    };
    const Tensor first = call.compute(shape, first_at_peak, "first");
    return call.compute(shape, [&](const Tuple& i) {
      return call.checked(select(first(i) == highest(counter), -1, taut::cast(DType::i64, first(i))));
    });
  });
}

Tensor average_pool(const Tensor& x, const Shape& window, const PoolOptions& options, Location where) {
  Call call("average_pool", {x}, where);
  call.expect(Kind::floats, x);
  Windows windows(call, x, call.integers(window), options);
  windows.attributes["partial_windows"] = options.partial_windows;
  windows.attributes["count_padding"] = options.count_padding;
  return call.define(windows.attributes, [&] {
    const Tensor image = windows.padded(0);
    const auto add_up = [&](const Tuple& i) {
      const std::vector<Axis> taps = windows.taps();
      return sum(widened(image(windows.index_of_tap(i, taps))), taps);
    };
    const Tensor total = call.compute(windows.result_shape(x.shape()[1]), add_up, "sum");
    return call.compute(total.shape(), [&](const Tuple& i) {
      Tuple counts;  // Of the taps that the mean is over, along each axis.
      for (const WindowAxis& axis : windows.axes()) {
        const Expr& result = i[leading_axes + counts.size()];
        counts.push_back(options.count_padding ? axis.taps_within(result, -axis.before, axis.extent + axis.after)
                                               : axis.taps_within(result, 0, axis.extent));
      }
      return call.checked(taut::cast(x.dtype(), total(i) / taut::cast(total.dtype(), product_of(counts))));
    });
  });
}

}  // namespace taut::op
