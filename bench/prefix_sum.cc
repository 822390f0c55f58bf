// A prefix sum in vectors, against a plain loop, on one thread.
#include <taut/taut.h>

#include <algorithm>
#include <cstdio>
#include <numeric>

#include "timing.h"

namespace {

using namespace taut;

template <class T>
[[gnu::noinline]] void plain_loop(std::span<const T> in, std::span<T> out) {
  std::partial_sum(in.begin(), in.end(), out.begin());
}

// Prints Taut's time over the loop's: the best of each, taken in turns. Returns whether their results agree.
template <class T>
bool race(const char* type_name, int64_t length) {
  const Tensor x = placeholder({length}, dtype_of<T>(), "x");
  const Tensor sums = op::cumsum(x, 0);
  const Schedule s({sums});
  s[sums].vectorize(s[sums].split(sums.axis(0), find_target().lanes(x.dtype())).second);
  const Kernel kernel = build(s, {x, sums});

  const Array in(x.shape(), x.dtype()), ours(x.shape(), x.dtype()), theirs(x.shape(), x.dtype());
  for (int64_t k = 0; k < length; ++k) in.values<T>()[k] = static_cast<T>((k % 7) - 3);  // Exact in any order.
  double our_time = 1e9, their_time = 1e9;
  for (int round = 0; round < 50; ++round) {
    our_time = std::min(our_time, bench::seconds_for([&] { kernel(in, ours); }));
    their_time = std::min(their_time, bench::seconds_for([&] { plain_loop<T>(in.values<T>(), theirs.values<T>()); }));
  }
  std::printf("| %s | %lld | %.2f |\n", type_name, static_cast<long long>(length), our_time / their_time);
  return std::ranges::equal(ours.values<T>(), theirs.values<T>());
}

}  // namespace

int main() {
  std::puts("| Type | Elements | Taut's time over the loop's |\n|---|---|---|");
  bool agree = true;
  for (const int64_t length : {1 << 16, 1 << 22}) {
    agree &= race<float>("f32", length);
    agree &= race<int32_t>("i32", length);
  }
  if (!agree) std::puts("The results differ.");
  return agree ? 0 : 1;
}
