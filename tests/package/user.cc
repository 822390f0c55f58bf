// A user's program. It needs the headers, the library, its own symbols exported, and Error to cross between them.
#include <taut/taut.h>

#include <algorithm>
#include <array>
#include <numeric>

extern "C" float twice(float x) { return 2 * x; }

int main() {
  using namespace taut;
  const Tensor a = placeholder({4}, DType::f32, "A");
  const Tensor b = compute({4}, [&](Expr i) { return call_extern(DType::f32, "twice", {a(i)}) + 1; }, "B");
  const Kernel kernel = build(Schedule({b}), {a, b});

  const Array in({4}, DType::f32), out({4}, DType::f32);
  std::iota(in.values<float>().begin(), in.values<float>().end(), 0);
  kernel(in, out);
  try {
    kernel(in);
  } catch (const Error&) {
    return std::ranges::equal(out.values<float>(), std::array{1, 3, 5, 7}) ? 0 : 1;
  }
  return 1;
}
