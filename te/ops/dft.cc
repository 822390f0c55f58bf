// The discrete Fourier transform, as one small matrix product for each factor of the length (Stockham's order).
//
// Before each pass there are `stride` transforms of length `done`, each of every stride-th element. A pass of radix r
// joins them r at a time. For 400 = 16 * 5 * 5, (done, stride) goes (1, 400), (16, 25), (80, 5), (400, 1):
//
//   next(k, m) = sum over j < r of exp(-2 pi i j k / (done * r)) * last(k % done, j * stride / r + m)
//
// All the lines that are transformed lie along the last axis, so that vectors run across them.
#include <taut/ops_images.h>

#include <numbers>

#include "te/ops/call.h"

namespace taut::op {
namespace {

// A radix costs as many multiplications for each element, and a pass costs a trip through memory.
constexpr int64_t largest_chosen_radix = 16;
// The matrices of a larger radix, which is a prime or unknown, are not stored.
constexpr int64_t largest_stored_radix = 64;

Tuple radices_of(const Expr& length) {
  if (length.as_int().value_or(0) <= 2 * largest_chosen_radix) return {length};
  Tuple radices;
  int64_t rest = *length.as_int();
  const auto take_out = [&](int64_t radix) {
    for (; rest % radix == 0; rest /= radix) radices.emplace_back(radix);
  };
  for (int64_t radix = largest_chosen_radix; radix > 1; --radix) take_out(radix);
  for (int64_t radix = largest_chosen_radix + 1; radix * radix <= rest; ++radix) take_out(radix);
  if (rest > 1) radices.emplace_back(rest);
  return radices;
}

// The cosine and the sine of each n-th of a turn. That of half a turn is 1e-16 and not 0, which models that divide the
// parts of a silent bin to get its phase rely on.
Tensor roots_of_unity(const Call& call, const Expr& n, DType type) {
  const auto element = [&](const Tuple& i) {
    const Expr angle = taut::cast(DType::f64, i[1]) / taut::cast(DType::f64, n) * (2 * std::numbers::pi);
    return taut::cast(type, select(i[0] == 0, taut::cos(angle), taut::sin(angle)));
  };
  return call.compute({2, n}, element, "roots");
}

// From (parts, done, radix * stride, lines) to (2, radix, done, stride, lines), of which the second and third axis
// together count the new length.
Tensor joined_transforms(const Call& call, const Tensor& last, const Expr& radix, const Expr& stride,
                         const Tensor& roots, bool is_inverse) {
  const Expr parts = last.shape()[0];
  const Expr done = last.shape()[1];
  // What part `from` of transform j gives to part `to` of the element q * done + k.
  const auto factor = [&](const Tuple& i) {
    const auto& [k, from, j, to, q] = std::tie(i[0], i[1], i[2], i[3], i[4]);
    const Expr turn = (j * ((q * done) + k) % (done * radix)) * stride;
    const Expr sine = roots(1, turn);
    return select(to == from, roots(0, turn), select((to == 1) == is_inverse, sine, -sine));
  };
  const bool is_stored = radix.as_int().value_or(INT64_MAX) <= largest_stored_radix;
  const Tensor matrices = is_stored ? call.compute({done, parts, radix, 2, radix}, factor, "factors") : Tensor();
  const auto element = [&](const Tuple& i) {
    const auto& [to, q, k, m, line] = std::tie(i[0], i[1], i[2], i[3], i[4]);
    const Axis from = reduce_axis(parts, "part");
    const Axis j = reduce_axis(radix, "j");
    const Tuple entry{k, from, j, to, q};
    return sum((is_stored ? matrices(entry) : factor(entry)) * last(from, k, (j * stride) + m, line), {from, j});
  };
  return call.compute({2, radix, done, stride, last.shape()[3]}, element, "pass");
}

}  // namespace

Tensor dft(const Tensor& x, int64_t axis, const DftOptions& options, Location where) {
  Call call("dft", {x}, where);
  call.expect(Kind::floats, x);
  const int along = call.axis(axis, x.rank());
  const int last = x.rank() - 1;
  if (along == last) call.refuse("the last axis cannot be transformed", "add one for the parts, with op::expand_dims");
  const Expr parts = x.shape()[last];
  call.expect(parts == 1 || parts == 2, "the last axis has extent {}", {parts}, "give one or two parts of each number");
  const Expr length = x.shape()[along];
  std::vector<int64_t> order{last, along};
  Tuple others;
  for (int d = 0; d < last; ++d) {
    if (d == along) continue;
    order.push_back(d);
    others.push_back(x.shape()[d]);
  }
  const Expr lines = call.integer(product_of(others));
  return call.define({{"axis", along}, {"inverse", options.inverse}}, [&] {
    const Tensor roots = roots_of_unity(call, length, working_type(x.dtype()));
    Tensor state = reshape(transpose(cast(x, roots.dtype(), where), order, where), {parts, 1, length, lines}, where);
    const Tuple radices = radices_of(length);
    for (size_t k = 0; k < radices.size(); ++k) {
      const Expr stride = call.integer(product_of(part_of(radices, k + 1, radices.size())));
      const Tensor next = joined_transforms(call, state, call.integer(radices[k]), stride, roots, options.inverse);
      state = reshape(next, {2, state.shape()[1] * radices[k], stride, lines}, where);
    }
    return call.compute(replaced(x.shape(), last, 2), [&](const Tuple& i) {
      Expr line = call.integer(0);
      for (size_t k = 2; k < order.size(); ++k) line = (line * x.shape()[order[k]]) + i[order[k]];
      const Expr value = call.checked(state(i[last], i[along], 0, line));
      return taut::cast(x.dtype(), options.inverse ? value / taut::cast(value.dtype(), length) : value);
    });
  });
}

}  // namespace taut::op
