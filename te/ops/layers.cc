// Matrix products, softmax, normalization and quantization.
#include <taut/ops_integer.h>
#include <taut/ops_math.h>

#include "te/ops/call.h"
#include "te/ops/functions.h"

namespace taut::op {
namespace {

// A stage of sums, with extent 1 on the reduced axes.
Tensor sums(const Call& call, const Tensor& x, const std::vector<bool>& reduced, const Element& term,
            std::string_view part) {
  const auto body = [&](const Tuple& i, const std::vector<Axis>& k) { return sum(term(i), k); };
  return reduction(call, x.shape(), reduced, {.keep_dims = true}, body, part);
}

// The greatest values, with extent 1 on the reduced axes. x less these has an exp that cannot overflow.
Tensor peaks_of(const Call& call, const Tensor& x, const std::vector<bool>& reduced) {
  const auto body = [&](const Tuple& i, const std::vector<Axis>& k) { return taut::reduce_max(widened(x(i)), k); };
  return reduction(call, x.shape(), reduced, {.keep_dims = true}, body, "max");
}

Element below(const Tensor& peak, const Tensor& x) {
  return [=](const Tuple& i) { return widened(x(i)) - broadcast_read(peak, i); };
}

// log(sum(exp(shifted))), with extent 1 on the reduced axes. The term of the peak is 1, beside which small terms would
// vanish: those of (0, -18, -18) add 3e-8. So the peaks are counted apart, and one of them is left to log1p.
Tensor log_of_sums(const Call& call, const Tensor& x, const Element& shifted, const std::vector<bool>& reduced) {
  const auto lesser = [&](const Tuple& i) { return select(shifted(i) == 0, 0, taut::exp(shifted(i))); };
  const auto is_peak = [&](const Tuple& i) { return taut::cast(working_type(x.dtype()), shifted(i) == 0); };
  const Tensor total = sums(call, x, reduced, lesser, "sum");
  const Tensor ties = sums(call, x, reduced, is_peak, "ties");
  return call.compute(total.shape(), [&](const Tuple& i) { return log_of_one_plus(total(i) + (ties(i) - 1)); }, "log");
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

// The axes from `first` on, as flags.
std::vector<bool> trailing_axes(const Tensor& x, int first) {
  std::vector<bool> reduced(first, false);
  reduced.resize(x.rank(), true);
  return reduced;
}

TypedAttributes axis_attribute(const Tensor& x, const QuantizeOptions& options) {
  return {{"axis", options.axis < 0 ? options.axis + x.rank() : options.axis}};
}

Tensor matrix_product(Call& call, const Tensor& a, const Tensor& b, DType type) {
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
      return sum(product_in(type, call.checked(left), call.checked(right)), {k}, {.result = type});
    });
  });
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, Location where) {
  Call call("matmul", {a, b}, where);
  call.expect(Kind::numbers, a);
  return matrix_product(call, a, b, call.common_type(a.dtype(), b.dtype()));
}

Tensor widening_matmul(const Tensor& a, const Tensor& b, Location where) {
  Call call("widening_matmul", {a, b}, where);
  for (const Tensor& factor : {a, b}) call.expect(Kind::short_integers, factor);
  return matrix_product(call, a, b, DType::i32);
}

Tensor softmax(const Tensor& x, int64_t axis, Location where) {
  const Call call("softmax", {x}, where);
  call.expect(Kind::floats, x);
  const std::vector<bool> reduced = call.axes({axis}, x.rank());
  return call.define({{"axis", call.axis(axis, x.rank())}}, [&] {
    const Element shifted = below(peaks_of(call, x, reduced), x);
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
    const Element shifted = below(peaks_of(call, x, reduced), x);
    const Tensor logs = log_of_sums(call, x, shifted, reduced);
    return call.compute(x.shape(),
                        [&](const Tuple& i) { return taut::cast(x.dtype(), shifted(i) - broadcast_read(logs, i)); });
  });
}

Tensor reduce_logsumexp(const Tensor& x, const std::vector<int64_t>& axes, const ReductionOptions& options,
                        Location where) {
  const Call call("reduce_logsumexp", {x}, where);
  call.expect(Kind::floats, x);
  std::vector<bool> reduced = call.axes(axes, x.rank());
  if (axes.empty()) reduced.flip();  // No axes stand for all.
  return call.define({{"axes", flagged(reduced)}, {"keep_dims", options.keep_dims}}, [&] {
    const Tensor peak = peaks_of(call, x, reduced);
    const Tensor logs = log_of_sums(call, x, below(peak, x), reduced);
    const auto total = [&](const Tuple& i) {
      // An infinite peak is the result, and x less it is no number.
      return taut::cast(x.dtype(), select(taut::abs(peak(i)) == highest(peak.dtype()), peak(i), peak(i) + logs(i)));
    };
    const Tensor totals = call.compute(peak.shape(), total);
    return options.keep_dims || x.rank() == 0 ? totals : squeeze(totals, flagged(reduced), where);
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
  const std::vector<bool> reduced = trailing_axes(x, first);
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

Tensor rms_norm(const Tensor& x, const Input& scale, const LayerNormOptions& options, Location where) {
  Call call("rms_norm", {x}, where);
  call.expect(Kind::floats, x);
  const Tensor gain = call.add_input(scale, x.dtype());
  call.expect(Kind::floats, gain);
  call.expect_broadcast(gain.shape(), x.shape());
  const int first = call.axis(options.axis, x.rank());
  const DType type = working_type(x.dtype());
  const Expr count = taut::cast(type, product_of(part_of(x.shape(), first, x.rank())));
  return call.define({{"axis", first}, {"epsilon", options.epsilon}}, [&] {
    const auto square = [&](const Tuple& i) { return widened(x(i)) * widened(x(i)); };
    const Tensor squares = sums(call, x, trailing_axes(x, first), square, "squares");
    const auto invert = [&](const Tuple& i) { return 1 / taut::sqrt((squares(i) / count) + options.epsilon); };
    const Tensor factor = call.compute(squares.shape(), invert, "factor");
    return call.compute(x.shape(), [&](const Tuple& i) {
      const auto at = [&](const Tensor& tensor) { return taut::cast(type, broadcast_read(tensor, i)); };
      return call.checked(taut::cast(x.dtype(), at(x) * at(factor) * at(gain)));
    });
  });
}

Tensor group_norm(const Tensor& x, const Expr& groups, const Input& scale, const Input& bias,
                  const GroupNormOptions& options, Location where) {
  Call call("group_norm", {x}, where);
  call.expect(Kind::floats, x);
  if (x.rank() < 2) call.refuse("the input has no axis of channels", "give it as (batch, channels, spatial axes...)");
  const std::vector<Tensor> parameters{call.add_input(scale, x.dtype()), call.add_input(bias, x.dtype())};
  for (const Tensor& parameter : parameters) call.expect(Kind::floats, parameter);
  const Element gain = along_axis(call, parameters[0], x, 1);
  const Element offset = along_axis(call, parameters[1], x, 1);
  const Expr channels = x.shape()[1];
  const Expr runs = call.integer(groups);
  const bool is_per_channel = runs.same_as(channels);
  if (!is_per_channel) {
    call.expect(runs > 0 && channels % runs == 0, "{} channels do not make {} groups", {channels, runs},
                "choose a count that divides the channels");
  }
  const Expr width = is_per_channel ? call.integer(1) : channels / runs;
  const DType type = working_type(x.dtype());
  const Expr count = taut::cast(type, width * product_of(part_of(x.shape(), 2, x.rank())));
  // A stage of (batch, groups). `term` is given an element of x, and the index of its group.
  const auto group_sums = [&](const std::function<Expr(const Expr&, const Tuple&)>& term, std::string_view part) {
    const auto total = [&](const Tuple& g) {
      std::vector<Axis> k{reduce_axis(width, "k1")};
      Tuple at{g[0], (g[1] * width) + k[0]};
      for (int d = 2; d < x.rank(); ++d) at.push_back(k.emplace_back(reduce_axis(x.shape()[d], fmt::format("k{}", d))));
      return sum(term(widened(x(at)), g), k);
    };
    return call.compute({x.shape()[0], runs}, total, part);
  };
  return call.define({{"groups", runs}, {"epsilon", options.epsilon}}, [&] {
    const Tensor total = group_sums([](const Expr& e, const Tuple& /*group*/) { return e; }, "sum");
    const Tensor mean = call.compute(total.shape(), [&](const Tuple& g) { return total(g) / count; }, "mean");
    const Tensor squares =
        group_sums([&](const Expr& e, const Tuple& g) { return (e - mean(g)) * (e - mean(g)); }, "squares");
    const auto combined = [&](const Tuple& c) {
      const Expr variance = squares(c[0], c[1] / width) / count;
      return call.checked(taut::cast(type, gain(c)) / taut::sqrt(variance + options.epsilon));
    };
    const Tensor factor = call.compute(part_of(x.shape(), 0, 2), combined, "factor");
    return call.compute(x.shape(), [&](const Tuple& i) {
      const Expr centred = widened(x(i)) - mean(i[0], i[1] / width);
      return call.checked(taut::cast(x.dtype(), (centred * factor(i[0], i[1])) + taut::cast(type, offset(i))));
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
