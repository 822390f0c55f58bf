// A reshape through a staging buffer, with the loops in an order that makes each tile 16 distant runs of rows.
#include <taut/taut.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <random>
using namespace taut;

int main() {
  Tensor src = placeholder({1, 16, 16000, 21}, DType::f16, "src");
  Tensor dst = op::reshape(src, {1, 256000, 21});

  Schedule s({dst});
  Tensor ub = s.cache_read(src, "local.UB", {dst});
  s[ub].storage_align(ub.axis(1), 16, 0);
  s[ub].set_buffer_size(60000);

  auto [h_o, h_i] = s[dst].split_parts(dst.axis(1), 16);
  auto [ub_outer, ub_inner] = s[dst].split(h_i, 40);
  s[dst].reorder({dst.axis(0), ub_outer, h_o, ub_inner, dst.axis(2)});
  s[ub].compute_at(s[dst], ub_outer);

  std::cout << infer_bound(s);        // ub: 1 x 16 x 40 x 21, stride 848 on axis 1, 13568 elements
  std::cout << lower(s, {src, dst});  // the loop nest

  Array in({1, 16, 16000, 21}, DType::f16), out({1, 256000, 21}, DType::f16);
  std::ranges::generate(in.values<uint16_t>(), std::minstd_rand());  // Any bits at all, NaNs included.
  Kernel kernel = build(s, {src, dst});
  kernel(in, out);

  const bool same = std::ranges::equal(in.values<uint16_t>(), out.values<uint16_t>());
  std::cout << (same ? "The output equals the input, bit for bit.\n" : "The output is WRONG.\n");
  return same ? 0 : 1;
}
