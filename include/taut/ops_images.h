// Operators that sample images and transform signals. The rules of <taut/ops.h> hold for them too.
#pragma once

#include <taut/ops.h>

#include <cstdint>

#pragma GCC visibility push(default)
namespace taut::op {

/// How a value between elements is found.
enum class Interpolation : uint8_t {
  nearest,  ///< From one element. Of two that are equally near, the even one.
  linear,   ///< From two along each axis.
  cubic,    ///< From four along each axis, by Keys's cubic convolution.
};

/// For `resample`.
struct ResampleOptions {
  Interpolation interpolation = Interpolation::linear;
  /// The slope of the cubic filter at a distance of 1. PyTorch has -0.75, and Pillow -0.5.
  double cubic_slope = -0.75;
  /// Stretches a linear or cubic filter by this factor of at least 1, against aliasing. It may depend on sizes.
  Expr widening = 1;
  /// Elements beyond the ends have no weight. By default the ends repeat.
  bool exclude_outside = false;
};

/// out[a, i, b] = x[a, positions[i], b], where `positions` is a vector of floats.
Tensor resample(const Tensor& x, const Tensor& positions, int64_t axis, const ResampleOptions& options = {},
                Location where = Location::current());

/// For `resize`.
struct ResizeOptions {
  Interpolation interpolation = Interpolation::linear;
  /// The centres of the first and last elements stay in place. By default their outer edges do.
  bool align_corners = false;
  /// An axis that shrinks gets a filter that is wider by as much, and that stops at its ends.
  bool antialias = false;
  /// As in ResampleOptions.
  double cubic_slope = -0.75;
};

/// Stretches x to a shape of the same rank, one axis after another. Integers are rounded once, and saturate.
Tensor resize(const Tensor& x, const Shape& shape, const ResizeOptions& options = {},
              Location where = Location::current());

/// What the coordinates of a grid mean.
enum class GridUnits : uint8_t {
  edges,     ///< -1 and 1 are the outer edges of the first and the last element.
  centers,   ///< -1 and 1 are their centres, as with PyTorch's `align_corners`.
  elements,  ///< Element k is at k.
};

/// What lies outside a sampled image.
enum class GridBorder : uint8_t {
  zeros,    ///< Zeros.
  edge,     ///< The nearest element.
  reflect,  ///< Its mirror image, in its outer edges with `GridUnits::edges` and otherwise in its outer centres.
};

/// For `grid_sample`.
struct GridSampleOptions {
  Interpolation interpolation = Interpolation::linear;
  GridUnits units = GridUnits::edges;
  GridBorder border = GridBorder::zeros;
};

/// out[n, c, i...] = x[n, c, point], where grid[n, i...] lists the point's coordinates with the last axis first.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {},
                   Location where = Location::current());

/// For `dft`.
struct DftOptions {
  /// The exponent is positive, and the result is divided by the length.
  bool inverse = false;
};

/// The discrete Fourier transform along an axis. The last axis holds the real and the imaginary part, or in x the real
/// part alone.
Tensor dft(const Tensor& x, int64_t axis = -2, const DftOptions& options = {}, Location where = Location::current());

}  // namespace taut::op
#pragma GCC visibility pop
