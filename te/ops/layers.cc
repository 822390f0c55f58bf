// Matrix products, softmax, normalization and quantization.
#include "te/ops/call.h"

namespace taut::op {
namespace {

// A stage of sums, with extent 1 on the reduced axes.
Tensor sums(const Call& call, const Tensor& x, const std::vector<bool>& reduced, const Element& term,
            std::string_view part) {
  const auto body = [&](const Tuple& i, const std::vector<Axis>& k) { return sum(term(i), k); };
  return reduction(call, x.shape(), reduced, {.keep_dims = true}, body, part);
}

// x less its greatest value along an axis, so that exp of it cannot overflow.
Element below_peak(const Call& call, const Tensor& x, const std::vector<bool>& reduced) {
  const auto body = [&](const Tuple& i, const std::vector<Axis>& k) { return taut::reduce_max(widened(x(i)), k); };
  const Tensor peak = reduction(call, x.shape(), reduced, {.keep_dims = true}, body, "max");
  return [=](const Tuple& i) { return widened(x(i)) - broadcast_read(peak, i); };
}

// Reads a parameter that is a scalar, or has one entry for each position along an axis of x.
Element along_axis(Call& call, const Tensor& parameter, const Tensor& x, int64_t axis) {
  if (parameter.rank() > 1) {
    call.refuse(fmt::format("{} is neither a scalar nor a vector", parameter.name()), "use op::flatten");
  }
  if (product_of(parameter.shape()).as_int() == 1) {
    return [=](const Tuple& /*index*/) { return parameter(Tuple(parameter.rank(), 0)); };
  }
  const int d = call.axis(axis, x.rank());
  call.same_extent(parameter.shape()[0], x.shape()[d], fmt::format("the extents of a parameter and of axis {}", d));
  return [=](const Tuple& i) { return parameter(i[d]); };
}

TypedAttributes axis_attribute(const Tensor& x, const QuantizeOptions& options) {
  return {{"axis", options.axis < 0 ? options.axis + x.rank() : options.axis}};
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, Location where) {
  Call call("matmul", {a, b}, where);
  call.expect(Kind::numbers, a);
  const DType type = call.common_type(a.dtype(), b.dtype());
  if (a.rank() == 0 || b.rank() == 0) call.refuse("a factor is a scalar", "use op::multiply");
  // The result has the shape (batch..., rows, columns). A vector has no rows on the left, and no columns on the right.
  const auto batch_of = [](const Tensor& t) { return part_of(t.shape(), 0, std::max(t.rank() - 2, 0)); };
  const Tuple batch = call.broadcast(batch_of(a), batch_of(b));
  const Tuple rows = part_of(a.shape(), batch_of(a).size(), a.rank() - 1);
  const Tuple columns = part_of(b.shape(), batch_of(b).size() + 1, b.rank());
  const Tuple inner{a.shape().back(), b.shape()[batch_of(b).size()]};
  const Expr agreed = call.same_extent(inner[0], inner[1], "the inner extents");
  // The check is in the loop, which must run even if one of two sizes is 0.
  const bool is_reached = agreed.as_int() > 0 || inner[0].same_as(inner[1]);
  const Expr depth = is_reached ? agreed : max(inner[0], inner[1]);
  return call.define({}, [&] {
    return call.compute(joined({batch, rows, columns}), [&](const Tuple& i) {
      const Axis k = reduce_axis(depth, "k");
      const size_t first_column = batch.size() + rows.size();
      const Expr left = broadcast_read(a, joined({part_of(i, 0, first_column), {k}}));
      const Expr right =
          broadcast_read(b, joined({part_of(i, 0, batch.size()), {k}, part_of(i, first_column, i.size())}));
      return sum(widened(call.checked(left)) * widened(call.checked(right)), {k}, {.result = type});
    });
  });
}

Tensor softmax(const Tensor& x, int64_t axis, Location where) {
  const Call call("softmax", {x}, where);
  call.expect(Kind::floats, x);
  const std::vector<bool> reduced = call.axes({axis}, x.rank());
  return call.define({{"axis", call.axis(axis, x.rank())}}, [&] {
    const Element shifted = below_peak(call, x, reduced);
    const Tensor powers = call.compute(x.shape(), [&](const Tuple& i) { return taut::exp(shifted(i)); }, "exp");
    const Tensor total = sums(call, x, reduced, [&](const Tuple& i) { return powers(i); }, "sum");
    return call.compute(x.shape(),
                        [&](const Tuple& i) { return taut::cast(x.dtype(), powers(i) / broadcast_read(total, i)); });
  });
}

Tensor log_softmax(const Tensor& x, int64_t axis, Location where) {
  const Call call("log_softmax", {x}, where);
  call.expect(Kind::floats, x);
  const std::vector<bool> reduced = call.axes({axis}, x.rank());
  return call.define({{"axis", call.axis(axis, x.rank())}}, [&] {
    const Element shifted = below_peak(call, x, reduced);
    const Tensor total = sums(call, x, reduced, [&](const Tuple& i) { return taut::exp(shifted(i)); }, "sum");
    const Tensor logs = call.compute(total.shape(), [&](const Tuple& i) { return taut::log(total(i)); }, "log");
    return call.compute(x.shape(),
                        [&](const Tuple& i) { return taut::cast(x.dtype(), shifted(i) - broadcast_read(logs, i)); });
  });
}

Tensor layer_norm(const Tensor& x, const Input& scale, const Input& bias, const LayerNormOptions& options,
                  Location where) {
  Call call("layer_norm", {x}, where);
  call.expect(Kind::floats, x);
  const Tensor gain = call.add_input(scale, x.dtype());
  const Tensor offset = call.add_input(bias, x.dtype());
  for (const Tensor& parameter : {gain, offset}) {
    call.expect(Kind::floats, parameter);
    call.expect_broadcast(parameter.shape(), x.shape());
  }
  const int first = call.axis(options.axis, x.rank());
  std::vector<bool> reduced(first, false);
  reduced.resize(x.rank(), true);
  const DType type = working_type(x.dtype());
  const Expr count = taut::cast(type, product_of(part_of(x.shape(), first, x.rank())));
  return call.define({{"axis", first}, {"epsilon", options.epsilon}}, [&] {
    // Two passes, because the mean of the squares less the square of the mean loses the digits of a small variance.
    const Tensor total = sums(call, x, reduced, [&](const Tuple& i) { return widened(x(i)); }, "sum");
    const Tensor mean = call.compute(total.shape(), [&](const Tuple& i) { return total(i) / count; }, "mean");
    const auto centred = [&](const Tuple& i) { return widened(x(i)) - broadcast_read(mean, i); };
    const Tensor squares = sums(call, x, reduced, [&](const Tuple& i) { return centred(i) * centred(i); }, "squares");
    const auto invert = [&](const Tuple& i) { return 1 / taut::sqrt((squares(i) / count) + options.epsilon); };
    const Tensor factor = call.compute(total.shape(), invert, "factor");
    return call.compute(x.shape(), [&](const Tuple& i) {
      const auto at = [&](const Tensor& tensor) { return taut::cast(type, broadcast_read(tensor, i)); };
      return call.checked(taut::cast(x.dtype(), (centred(i) * at(factor) * at(gain)) + at(offset)));
    });
  });
}

Tensor batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, const Tensor& mean, const Tensor& variance,
                  const BatchNormOptions& options, Location where) {
  Call call("batch_norm", {x, scale, bias, mean, variance}, where);
  call.expect(Kind::floats, x);
  const int d = call.axis(options.axis, x.rank());
  for (const Tensor& parameter : {scale, bias, mean, variance}) {
    call.expect(Kind::floats, parameter);
    if (parameter.rank() != 1) call.refuse(fmt::format("{} is no vector", parameter.name()), "use op::flatten");
    call.same_extent(parameter.shape()[0], x.shape()[d], "the extents of a parameter and of the channels");
  }
  const auto at = [&](const Tensor& tensor, const Expr& c) { return taut::cast(working_type(x.dtype()), tensor(c)); };
  return call.define({{"axis", d}, {"epsilon", options.epsilon}}, [&] {
    // The root and the division are taken once for each channel, and not for each element.
    const auto combined = [&](const Tuple& c) {
      return call.checked(at(scale, c[0]) / taut::sqrt(at(variance, c[0]) + options.epsilon));
    };
    const Tensor factor = call.compute({x.shape()[d]}, combined, "factor");
    return call.compute(x.shape(), [&](const Tuple& i) {
      return call.checked(taut::cast(x.dtype(), ((widened(x(i)) - at(mean, i[d])) * factor(i[d])) + at(bias, i[d])));
    });
  });
}

Tensor quantize(const Tensor& x, const Input& scale, const Input& zero_point, DType type,
                const QuantizeOptions& options, Location where) {
  Call call("quantize", {x}, where);
  call.expect(Kind::numbers, x);
  if (!is_integer(type)) call.refuse(fmt::format("{} is no integer type", type), "use i8 or u8, say");
  const DType real = x.dtype() == DType::f64 ? DType::f64 : DType::f32;
  const Tensor steps = call.add_input(scale, real);
  const Tensor zeros = call.add_input(zero_point, type);
  call.expect(Kind::floats, steps);
  call.expect(Kind::integers, zeros);
  const Element step = along_axis(call, steps, x, options.axis);
  const Element zero = along_axis(call, zeros, x, options.axis);
  // A float that holds every value of the type. The cast from it saturates.
  const DType exact = byte_size(type) > 2 ? DType::f64 : real;
  TypedAttributes attributes = axis_attribute(x, options);
  attributes["dtype"] = type;
  return call.define(attributes, x.shape(), [&](const Tuple& i) {
    const Expr level = taut::round(taut::cast(real, x(i)) / taut::cast(real, step(i)));
    return taut::cast(type, taut::cast(exact, level) + taut::cast(exact, zero(i)));
  });
}

Tensor dequantize(const Tensor& x, const Input& scale, const Input& zero_point, const QuantizeOptions& options,
                  Location where) {
  Call call("dequantize", {x}, where);
  call.expect(Kind::integers, x);
  const Tensor steps = call.add_input(scale, DType::f32);
  const Tensor zeros = call.add_input(zero_point, x.dtype());
  call.expect(Kind::floats, steps);
  call.expect(Kind::integers, zeros);
  const Element step = along_axis(call, steps, x, options.axis);
  const Element zero = along_axis(call, zeros, x, options.axis);
  // An integer in which the difference does not wrap.
  const DType exact = std::max(byte_size(x.dtype()), byte_size(zeros.dtype())) > 2 ? DType::i64 : DType::i32;
  return call.define(axis_attribute(x, options), x.shape(), [&](const Tuple& i) {
    const Expr level = taut::cast(exact, x(i)) - taut::cast(exact, zero(i));
    return taut::cast(steps.dtype(), taut::cast(working_type(steps.dtype()), level) * widened(step(i)));
  });
}

}  // namespace taut::op
