// Operators that scan along an axis.
#include "te/ops/call.h"

namespace taut::op {

Tensor cumsum(const Tensor& x, int64_t axis, const CumsumOptions& options, Location where) {
  const Call call("cumsum", {x}, where);
  call.expect(Kind::numbers, x);
  const int along = call.axis(axis, x.rank());
  // As in any sum, f16 and bf16 have a state of f32, which each element rounds once.
  const Reducer plus = Reducer::of_tuples(
      {0}, [](const Tuple& a, const Tuple& b) { return Tuple{a[0] + b[0]}; }, Algebra::commutative,
      [type = x.dtype()](const Tuple& state) { return Tuple{taut::cast(type, state[0])}; });
  return call.define({{"axis", along}, {"reverse", options.reverse}, {"exclusive", options.exclusive}}, [&] {
    return scan(
        x.shape(), along, plus, [&](const Tuple& i) { return widened(x(i)); },
        {.reverse = options.reverse, .exclusive = options.exclusive}, "cumsum", where);
  });
}

}  // namespace taut::op
