// Operators on whole tensors. docs/operators.md lists their stages and attributes.
//
// A negative axis counts from the last. Sizes may be symbolic: what cannot be checked now, the kernel checks.
#pragma once

#include <taut/tensor.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace taut::op {

/// A parameter that takes a Tensor, or a number or a size that stands for a scalar of its neighbour's type.
struct Input {
  Input(Tensor tensor) : tensor(std::move(tensor)) {}
  template <std::convertible_to<Expr> T>
  Input(const T& scalar) : scalar(scalar) {}

  Tensor tensor;
  Expr scalar;
};

// Element by element. Shapes broadcast as in NumPy, and types mix as those of Exprs do.

/// An operator called `name` that applies `function` to one element of each input.
Tensor elementwise(std::string_view name, const std::vector<Input>& inputs,
                   const std::function<Expr(const Tuple& elements)>& function, Location where = Location::current());

/// Arithmetic. On integers, `divide` and `mod` round toward minus infinity.
Tensor add(const Input& a, const Input& b, Location where = Location::current());
Tensor subtract(const Input& a, const Input& b, Location where = Location::current());
Tensor multiply(const Input& a, const Input& b, Location where = Location::current());
Tensor divide(const Input& a, const Input& b, Location where = Location::current());
Tensor mod(const Input& a, const Input& b, Location where = Location::current());
Tensor minimum(const Input& a, const Input& b, Location where = Location::current());
Tensor maximum(const Input& a, const Input& b, Location where = Location::current());
Tensor negative(const Tensor& x, Location where = Location::current());
Tensor abs(const Tensor& x, Location where = Location::current());

/// The quotient rounded toward zero, and its remainder, as in C.
Tensor truncated_divide(const Input& a, const Input& b, Location where = Location::current());
Tensor truncated_mod(const Input& a, const Input& b, Location where = Location::current());

/// Comparisons and logic, which give booleans.
Tensor equal(const Input& a, const Input& b, Location where = Location::current());
Tensor not_equal(const Input& a, const Input& b, Location where = Location::current());
Tensor less(const Input& a, const Input& b, Location where = Location::current());
Tensor less_equal(const Input& a, const Input& b, Location where = Location::current());
Tensor greater(const Input& a, const Input& b, Location where = Location::current());
Tensor greater_equal(const Input& a, const Input& b, Location where = Location::current());
Tensor logical_and(const Input& a, const Input& b, Location where = Location::current());
Tensor logical_or(const Input& a, const Input& b, Location where = Location::current());
Tensor logical_not(const Tensor& x, Location where = Location::current());

/// The bits of integers, as the operators of Exprs give them. All but the shifts take booleans too.
Tensor bitwise_and(const Input& a, const Input& b, Location where = Location::current());
Tensor bitwise_or(const Input& a, const Input& b, Location where = Location::current());
Tensor bitwise_xor(const Input& a, const Input& b, Location where = Location::current());
Tensor bitwise_not(const Tensor& x, Location where = Location::current());
Tensor shift_left(const Input& a, const Input& b, Location where = Location::current());
Tensor shift_right(const Input& a, const Input& b, Location where = Location::current());

/// A power of integers wraps, and with a negative exponent it is rounded toward zero.
Tensor pow(const Input& base, const Input& exponent, Location where = Location::current());

/// Functions of floats. `round` takes ties to even, and `gelu` is the form with erf.
Tensor exp(const Tensor& x, Location where = Location::current());
Tensor log(const Tensor& x, Location where = Location::current());
Tensor sqrt(const Tensor& x, Location where = Location::current());
Tensor sin(const Tensor& x, Location where = Location::current());
Tensor cos(const Tensor& x, Location where = Location::current());
Tensor tanh(const Tensor& x, Location where = Location::current());
Tensor erf(const Tensor& x, Location where = Location::current());
Tensor sigmoid(const Tensor& x, Location where = Location::current());
Tensor gelu(const Tensor& x, Location where = Location::current());
Tensor floor(const Tensor& x, Location where = Location::current());
Tensor ceil(const Tensor& x, Location where = Location::current());
Tensor round(const Tensor& x, Location where = Location::current());

/// More functions of floats, as in C.
Tensor expm1(const Tensor& x, Location where = Location::current());
Tensor log1p(const Tensor& x, Location where = Location::current());
Tensor tan(const Tensor& x, Location where = Location::current());
Tensor sinh(const Tensor& x, Location where = Location::current());
Tensor cosh(const Tensor& x, Location where = Location::current());
Tensor asin(const Tensor& x, Location where = Location::current());
Tensor acos(const Tensor& x, Location where = Location::current());
Tensor atan(const Tensor& x, Location where = Location::current());
Tensor asinh(const Tensor& x, Location where = Location::current());
Tensor acosh(const Tensor& x, Location where = Location::current());
Tensor atanh(const Tensor& x, Location where = Location::current());
Tensor atan2(const Tensor& y, const Tensor& x, Location where = Location::current());

/// max(x, 0), and x * slope where x is negative.
Tensor relu(const Tensor& x, Location where = Location::current());
Tensor leaky_relu(const Tensor& x, const Input& slope, Location where = Location::current());
/// min(max(x, low), high).
Tensor clip(const Tensor& x, const Input& low, const Input& high, Location where = Location::current());
/// `if_true` where `condition` holds, and `if_false` elsewhere.
Tensor where(const Tensor& condition, const Input& if_true, const Input& if_false,
             Location where = Location::current());

/// A copy, which may be given a name.
Tensor identity(const Tensor& x, const Name& name = {}, Location where = Location::current());
/// Converts each element as `taut::cast` does.
Tensor cast(const Tensor& x, DType type, Location where = Location::current());
/// Converts between integer types. A value that does not fit is an Error.
Tensor checked_cast(const Tensor& x, DType type, Location where = Location::current());
/// Declares that integers lie from `low` to `high`, both included. A value outside is an Error.
Tensor declare_range(const Tensor& x, const Expr& low, const Expr& high, Location where = Location::current());

// From sizes alone. None of these reads any data.

/// `value` in every element.
Tensor full(const Shape& shape, const Expr& value, DType type, Location where = Location::current());
/// begin, begin + step, ... up to but without `end`.
Tensor arange(const Expr& begin, const Expr& end, const Expr& step = 1, DType type = DType::i64,
              Location where = Location::current());
/// The number of elements, as an i64 scalar.
Tensor size(const Tensor& x, Location where = Location::current());
/// The extents, as an i64 vector.
Tensor shape_of(const Tensor& x, Location where = Location::current());

// The same elements in another arrangement.

/// Keeps the row-major order. One extent may be -1, for whatever is left.
Tensor reshape(const Tensor& x, const Shape& shape, Location where = Location::current());
/// To one axis.
Tensor flatten(const Tensor& x, Location where = Location::current());
/// To two axes: those before `axis`, and the rest.
Tensor batch_flatten(const Tensor& x, int64_t axis = 1, Location where = Location::current());
/// Drops these axes of extent 1; by default all whose extent is the constant 1.
Tensor squeeze(const Tensor& x, const std::vector<int64_t>& axes = {}, Location where = Location::current());
/// Adds axes of extent 1, at these positions of the result.
Tensor expand_dims(const Tensor& x, const std::vector<int64_t>& axes, Location where = Location::current());
/// Axis d of the result is `axes[d]` of x. By default the axes are reversed.
Tensor transpose(const Tensor& x, const std::vector<int64_t>& axes = {}, Location where = Location::current());
/// Stretches axes of extent 1, and adds leading ones.
Tensor broadcast_to(const Tensor& x, const Shape& shape, Location where = Location::current());
/// The shape to which two shapes broadcast.
std::vector<Expr> broadcast_shapes(const Shape& a, const Shape& b, Location where = Location::current());
/// The whole of x, `repeats[d]` times along each axis d.
Tensor tile(const Tensor& x, const Shape& repeats, Location where = Location::current());
/// Joins tensors along an axis.
Tensor concat(const std::vector<Tensor>& parts, int64_t axis = 0, Location where = Location::current());
/// Cuts an axis into parts of these extents, which add up to its own.
std::vector<Tensor> split(const Tensor& x, const Shape& extents, int64_t axis = 0,
                          Location where = Location::current());

/// Python's `begin:end:step` on one axis: a negative bound counts from the end, and one left out takes all.
struct Slice {
  int64_t axis = 0;
  Expr begin = {};
  Expr end = {};
  int64_t step = 1;
};
/// Takes these parts. An axis that is not named is taken whole.
Tensor slice(const Tensor& x, const std::vector<Slice>& slices, Location where = Location::current());

/// What lies beyond the ends of `a b c`.
enum class PadMode : uint8_t {
  constant,  ///< v v | a b c | v v
  edge,      ///< a a | a b c | c c
  reflect,   ///< c b | a b c | b a
  wrap,      ///< b c | a b c | a b
};

/// For `pad` and `padded_at`.
struct PadOptions {
  PadMode mode = PadMode::constant;
  /// The scalar of `PadMode::constant`.
  Input value = 0;
};

/// Adds `before[d]` and `after[d]` elements to each axis d. A negative count takes some away.
Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const PadOptions& options = {},
           Location where = Location::current());

/// A boundary condition: the element at these indices, as if `x` were padded without end. It makes no stage.
Expr padded_at(const Tensor& x, const Tuple& indices, const PadOptions& options = {},
               Location where = Location::current());

// Reductions.

/// For `reduce_sum` and its kin.
struct ReductionOptions {
  /// Leaves each reduced axis in the shape, with extent 1.
  bool keep_dims = false;
};

/// These reduce over the given axes; by default over all.
Tensor reduce_sum(const Tensor& x, const std::vector<int64_t>& axes = {}, const ReductionOptions& options = {},
                  Location where = Location::current());
Tensor reduce_prod(const Tensor& x, const std::vector<int64_t>& axes = {}, const ReductionOptions& options = {},
                   Location where = Location::current());
Tensor reduce_mean(const Tensor& x, const std::vector<int64_t>& axes = {}, const ReductionOptions& options = {},
                   Location where = Location::current());
Tensor reduce_max(const Tensor& x, const std::vector<int64_t>& axes = {}, const ReductionOptions& options = {},
                  Location where = Location::current());
Tensor reduce_min(const Tensor& x, const std::vector<int64_t>& axes = {}, const ReductionOptions& options = {},
                  Location where = Location::current());

/// For `cumsum`.
struct CumsumOptions {
  /// It sums from the last element to the first.
  bool reverse = false;
  /// An element leaves its own value out.
  bool exclusive = false;
};

/// The running sums along an axis.
Tensor cumsum(const Tensor& x, int64_t axis, const CumsumOptions& options = {}, Location where = Location::current());

/// Which of several equal values is picked.
enum class Ties : uint8_t { first, last };

/// For `argmax` and `argmin`.
struct ArgOptions {
  /// Leaves the axis in the shape, with extent 1.
  bool keep_dims = false;
  Ties ties = Ties::first;
  DType index_type = DType::i64;
};

/// The position of the greatest or the least value. Both pick a NaN if there is one. An empty axis is an Error.
Tensor argmax(const Tensor& x, int64_t axis, const ArgOptions& options = {}, Location where = Location::current());
Tensor argmin(const Tensor& x, int64_t axis, const ArgOptions& options = {}, Location where = Location::current());

/// Whether the greatest or the least value comes first.
enum class Order : uint8_t { descending, ascending };

/// For `topk`.
struct TopkOptions {
  Order order = Order::descending;
  DType index_type = DType::i64;
};

/// The first k values in sorted order, and their positions. Equals keep their order, and NaN counts as greatest.
std::pair<Tensor, Tensor> topk(const Tensor& x, const Expr& k, int64_t axis = -1, const TopkOptions& options = {},
                               Location where = Location::current());

// Gather and scatter, as ONNX defines them. Indices may have any integer type.

/// What an index does along an axis of extent n.
enum class OutOfRange : uint8_t {
  error,  ///< -n to -1 count from the end. Any other outside the axis is an Error.
  clip,   ///< It is clamped to 0 .. n - 1, so all negative ones give 0.
  wrap,   ///< It is taken modulo n.
};

/// For `gather` and `gather_elements`.
struct GatherOptions {
  OutOfRange out_of_range = OutOfRange::error;
};

/// For `gather_nd`.
struct GatherNdOptions {
  OutOfRange out_of_range = OutOfRange::error;
  /// The leading axes that `data` and `indices` share.
  int64_t batch_dims = 0;
};

/// out[a, i..., b] = data[a, indices[i...], b]
Tensor gather(const Tensor& data, const Tensor& indices, int64_t axis = 0, const GatherOptions& options = {},
              Location where = Location::current());
/// out[a, i, b] = data[a, indices[a, i, b], b]
Tensor gather_elements(const Tensor& data, const Tensor& indices, int64_t axis = 0, const GatherOptions& options = {},
                       Location where = Location::current());
/// out[i..., b] = data[indices[i..., 0], indices[i..., 1], ..., b]
Tensor gather_nd(const Tensor& data, const Tensor& indices, const GatherNdOptions& options = {},
                 Location where = Location::current());

/// How an update meets the element that is there. With `assign` the last in row-major order wins.
enum class Combine : uint8_t { assign, add, multiply, min, max };

/// For `scatter_elements` and `scatter_nd`.
struct UpdateOptions {
  Combine combine = Combine::assign;
  OutOfRange out_of_range = OutOfRange::error;
};

/// `data` with `updates` written to the places from which the gather of the same name would read them.
Tensor scatter_elements(const Tensor& data, const Tensor& indices, const Tensor& updates, int64_t axis = 0,
                        const UpdateOptions& options = {}, Location where = Location::current());
Tensor scatter_nd(const Tensor& data, const Tensor& indices, const Tensor& updates, const UpdateOptions& options = {},
                  Location where = Location::current());

// Layers of neural networks. Images are (batch, channels, spatial axes...). f16 and bf16 work in f32 inside.

/// As NumPy's: leading axes broadcast, and a vector counts as a row on the left and as a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b, Location where = Location::current());

/// How much padding a window gets.
enum class Padding : uint8_t {
  given,       ///< `pad_before` and `pad_after`.
  same_upper,  ///< Enough for ceil(extent / stride) results. An odd one out goes after.
  same_lower,  ///< Likewise, but it goes before.
};

/// For `conv`. Each list has one entry per spatial axis, or none for strides and dilations of 1 and no padding.
struct ConvOptions {
  std::vector<int64_t> strides = {};
  std::vector<int64_t> dilations = {};
  std::vector<int64_t> pad_before = {};
  std::vector<int64_t> pad_after = {};
  Padding padding = Padding::given;
  int64_t groups = 1;
};

/// A convolution. `weights` is (output channels, input channels / groups, window...), and is not flipped.
Tensor conv(const Tensor& x, const Tensor& weights, const ConvOptions& options = {},
            Location where = Location::current());

/// For `conv_transpose`. The lists are as in ConvOptions, and here padding is taken away from the result.
struct ConvTransposeOptions {
  std::vector<int64_t> strides = {};
  std::vector<int64_t> dilations = {};
  std::vector<int64_t> pad_before = {};
  std::vector<int64_t> pad_after = {};
  /// Lengthens each axis of the result at its end, since images of several extents convolve to the same one.
  std::vector<int64_t> output_padding = {};
  int64_t groups = 1;
};

/// The gradient of `conv` with respect to its image. `weights` is (input channels, output channels / groups,
/// window...).
Tensor conv_transpose(const Tensor& x, const Tensor& weights, const ConvTransposeOptions& options = {},
                      Location where = Location::current());

/// For `max_pool`, `argmax_pool` and `average_pool`. The lists are as in ConvOptions.
struct PoolOptions {
  std::vector<int64_t> strides = {};
  std::vector<int64_t> dilations = {};
  std::vector<int64_t> pad_before = {};
  std::vector<int64_t> pad_after = {};
  Padding padding = Padding::given;
  /// Keeps a last window that hangs over the end, if it starts before the padding there: ONNX's `ceil_mode`.
  bool partial_windows = false;
  /// An average counts padding as zeros, and does not leave it out.
  bool count_padding = false;
};

/// The greatest or the mean value of each window.
Tensor max_pool(const Tensor& x, const Shape& window, const PoolOptions& options = {},
                Location where = Location::current());
Tensor average_pool(const Tensor& x, const Shape& window, const PoolOptions& options = {},
                    Location where = Location::current());

/// Where each window's first greatest value or NaN lies, as an i64 that counts through the spatial axes in row-major
/// order. It is -1 for a window that holds only padding.
Tensor argmax_pool(const Tensor& x, const Shape& window, const PoolOptions& options = {},
                   Location where = Location::current());

/// exp(x) over its sum along an axis, and the logarithm of that. Neither overflows.
Tensor softmax(const Tensor& x, int64_t axis = -1, Location where = Location::current());
Tensor log_softmax(const Tensor& x, int64_t axis = -1, Location where = Location::current());

/// For `layer_norm`.
struct LayerNormOptions {
  /// The mean and the variance are over this axis and all after it.
  int64_t axis = -1;
  double epsilon = 1e-5;
};

/// (x - mean) / sqrt(variance + epsilon) * scale + bias, where `scale` and `bias` broadcast to x.
Tensor layer_norm(const Tensor& x, const Input& scale, const Input& bias, const LayerNormOptions& options = {},
                  Location where = Location::current());

/// For `batch_norm`.
struct BatchNormOptions {
  /// The axis of the channels.
  int64_t axis = 1;
  double epsilon = 1e-5;
};

/// The same formula with given statistics. The last four tensors have one entry per channel.
Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, const Tensor& mean, const Tensor& variance,
                  const BatchNormOptions& options = {}, Location where = Location::current());

/// For `quantize` and `dequantize`.
struct QuantizeOptions {
  /// The axis along which a scale or a zero point runs, if it is a vector and not a scalar.
  int64_t axis = 1;
};

/// round(x / scale) + zero_point, with ties to even, saturated to `type`.
Tensor quantize(const Tensor& x, const Input& scale, const Input& zero_point, DType type,
                const QuantizeOptions& options = {}, Location where = Location::current());
/// (x - zero_point) * scale, in the type of `scale`: f32 if that is a number.
Tensor dequantize(const Tensor& x, const Input& scale, const Input& zero_point, const QuantizeOptions& options = {},
                  Location where = Location::current());

}  // namespace taut::op
#pragma GCC visibility pop
