// Operators that scan along an axis.
#include <taut/ops_math.h>

#include "te/ops/call.h"

namespace taut::op {
namespace {

// As in any reduction, f16 and bf16 have a state of f32, which each element rounds once.
Tensor running(std::string_view name, int identity, Expr (*combine)(const Operand&, const Operand&), const Tensor& x,
               int64_t axis, const CumsumOptions& options, Location where) {
  const Call call(name, {x}, where);
  call.expect(Kind::numbers, x);
  const int along = call.axis(axis, x.rank());
  const Reducer reducer = Reducer::of_tuples(
      {identity}, [=](const Tuple& a, const Tuple& b) { return Tuple{combine(a[0], b[0])}; }, Algebra::commutative,
      [type = x.dtype()](const Tuple& state) { return Tuple{taut::cast(type, state[0])}; });
  return call.define({{"axis", along}, {"reverse", options.reverse}, {"exclusive", options.exclusive}}, [&] {
    return scan(
        x.shape(), along, reducer, [&](const Tuple& i) { return widened(x(i)); },
        {.reverse = options.reverse, .exclusive = options.exclusive}, name, where);
  });
}

}  // namespace

Tensor cumsum(const Tensor& x, int64_t axis, const CumsumOptions& options, Location where) {
  return running("cumsum", 0, operator+, x, axis, options, where);
}

Tensor cumprod(const Tensor& x, int64_t axis, const CumsumOptions& options, Location where) {
  return running("cumprod", 1, operator*, x, axis, options, where);
}

}  // namespace taut::op
