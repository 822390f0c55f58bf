// The transposed convolution, as a plain one that multiplies by none of the zeros between its strides. Along one axis
// at a stride of 2, the even and the odd results each meet half of the taps:
//
//   out(2 q)     = x(q - 1) * w(2) + x(q) * w(0)
//   out(2 q + 1) = x(q - 1) * w(3) + x(q) * w(1)
//
// So each such phase is a filter of its own in one `conv`, and the last stage interleaves the phases.
#include "te/ops/call.h"
#include "te/ops/extents.h"

namespace taut::op {
namespace {

// One spatial axis.
struct PhasedAxis {
  Expr window;
  int64_t stride, dilation, before;

  // With one phase the plain convolution dilates. With more, a filter has zeros where the dilation leaves gaps.
  int64_t plain_dilation() const { return stride == 1 ? dilation : 1; }
  Expr span() const { return ((window - 1) * dilation) + 1; }
  Expr taps_per_phase() const { return stride == 1 ? window : ceil_div(span(), stride); }
  // Where in the span a tap of a phase's filter lies. The filter is flipped.
  Expr place_of(const Expr& phase, const Expr& tap) const {
    return phase + ((taps_per_phase() - 1 - tap) * (stride * plain_dilation()));
  }
};

// From (channels, filters / groups, window...) to (filters * phases, channels / groups, taps...). Without groups
// the filters of one phase are neighbours, so that they can be the lanes of vectors.
Tensor filters_of_phases(const Call& call, const Tensor& weights, const std::vector<PhasedAxis>& axes, int64_t groups,
                         const Expr& phases) {
  const Expr depth = weights.shape()[0] / groups;
  const Expr per_group = weights.shape()[1];
  Tuple shape{product_of_extents(call, per_group * groups, phases), depth};
  for (const PhasedAxis& axis : axes) shape.push_back(axis.taps_per_phase());
  const auto element = [&](const Tuple& i) {
    const Expr filter = groups == 1 ? i[0] % per_group : i[0] / phases;
    Tuple index = groups == 1 ? Tuple{i[1], filter} : Tuple{(filter / per_group * depth) + i[1], filter % per_group};
    // Its digits are the phases of the axes, with the first axis lowest.
    Expr phase = groups == 1 ? i[0] / per_group : i[0] % phases;
    Expr is_tap = true;
    for (const PhasedAxis& axis : axes) {
      const Expr place = axis.place_of(phase % axis.stride, i[index.size()]);
      is_tap = is_tap && place % axis.dilation == 0 && place < axis.span();
      index.push_back(place / axis.dilation);
      phase = phase / axis.stride;
    }
    return select(is_tap, weights(index), 0);
  };
  return call.compute(shape, element, "filters");
}

}  // namespace

Tensor conv_transpose(const Tensor& x, const Tensor& weights, const ConvTransposeOptions& options, Location where) {
  Call call("conv_transpose", {x, weights}, where);
  call.expect(Kind::numbers, x);
  call.common_type(x.dtype(), weights.dtype());
  if (x.rank() < 3 || weights.rank() != x.rank()) {
    call.refuse(fmt::format("the image has {} axes, and the weights {}", x.rank(), weights.rank()),
                "give (batch, channels, space...) and (channels, output channels / groups, window...)");
  }
  const size_t rank = x.rank() - 2;
  const std::vector<int64_t> strides = one_per_spatial_axis(call, "strides", options.strides, rank, 1);
  const std::vector<int64_t> dilations = one_per_spatial_axis(call, "dilations", options.dilations, rank, 1);
  const std::vector<int64_t> before = one_per_spatial_axis(call, "pad_before", options.pad_before, rank, 0);
  const std::vector<int64_t> after = one_per_spatial_axis(call, "pad_after", options.pad_after, rank, 0);
  const std::vector<int64_t> extra = one_per_spatial_axis(call, "output_padding", options.output_padding, rank, 0);
  const int64_t groups = options.groups;
  if (groups < 1) call.refuse(fmt::format("there are {} groups", groups), "give at least 1");
  const Expr channels =
      call.same_extent(x.shape()[1], weights.shape()[0], "the channels of the image and those that the weights take");
  call.expect(channels % groups == 0, "{} channels do not make {} equal groups", {channels, groups},
              "use a multiple of the groups");

  std::vector<PhasedAxis> axes;
  ConvOptions plain{.groups = groups};
  Expr phases = call.integer(1);
  Tuple shape{x.shape()[0], product_of_extents(call, weights.shape()[1], call.integer(groups))};
  Tuple leading(2, 0);
  Tuple trailing(2, 0);
  for (size_t d = 0; d < rank; ++d) {
    const PhasedAxis& axis = axes.emplace_back(weights.shape()[2 + d], strides[d], dilations[d], before[d]);
    call.expect(axis.window > 0, "the window has extent {}", {axis.window}, "make it at least 1");
    const Expr last_start = product_of_extents(call, x.shape()[2 + d], call.integer(axis.stride)) - axis.stride;
    const Expr reach = product_of_extents(call, axis.window - 1, call.integer(axis.dilation));
    const Expr whole = last_start + reach + 1 + extra[d];
    shape.push_back(whole - before[d] - after[d]);
    call.expect(shape.back() >= 0, "the padding takes {} from an axis of {}", {before[d] + after[d], whole},
                "pad less");
    phases = product_of_extents(call, phases, call.integer(axis.stride));
    plain.dilations.push_back(axis.plain_dilation());
    leading.push_back((axis.taps_per_phase() - 1) * axis.plain_dilation());
    trailing.push_back(leading.back() + ceil_div(call.integer(extra[d]), axis.stride));
  }

  const TypedAttributes attributes{{"window", part_of(weights.shape(), 2, x.rank())},
                                   {"strides", strides},
                                   {"dilations", dilations},
                                   {"pad_before", before},
                                   {"pad_after", after},
                                   {"output_padding", extra},
                                   {"groups", groups}};
  return call.define(attributes, [&] {
    const Tensor padded = pad(x, leading, trailing, {}, where);
    const Tensor phased = conv(padded, filters_of_phases(call, weights, axes, groups, phases), plain, where);
    return call.compute(shape, [&](Tuple i) {
      Expr phase = call.integer(0);
      for (size_t d = rank; d-- > 0;) {
        const Expr position = i[2 + d] + axes[d].before;
        phase = (phase * axes[d].stride) + (position % axes[d].stride);
        i[2 + d] = position / axes[d].stride;
      }
      return call.checked(phased(replaced(i, 1, groups == 1 ? (phase * shape[1]) + i[1] : (i[1] * phases) + phase)));
    });
  });
}

}  // namespace taut::op
