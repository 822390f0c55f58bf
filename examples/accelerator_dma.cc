// The reshape of reshape_reorder.cc on a simulated accelerator. DMA fills one copy of the staging buffer while the
// other is read.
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
  auto [h_o, h_i] = s[dst].split_parts(dst.axis(1), 16);
  auto [ub_outer, ub_inner] = s[dst].split(h_i, 40);
  s[dst].reorder({dst.axis(0), ub_outer, h_o, ub_inner, dst.axis(2)});

  SimulatedCopyEngine dma("dma");
  s[ub].compute_at(s[dst], ub_outer).copy_with(dma).ring_buffer(2);
  s.declare_scope("local.UB", {.capacity = 64 * 1024, .alignment = 32});  // Two copies take 54,272 bytes.
  std::cout << infer_bound(s) << lower(s, {src, dst});

  Array in({1, 16, 16000, 21}, DType::f16), out({1, 256000, 21}, DType::f16);
  std::ranges::generate(in.values<uint16_t>(), std::minstd_rand());
  build(s, {src, dst})(in, out);

  const auto is_one_tile = [](const Transfer& transfer) {
    return transfer.burst_elements == 840 && transfer.levels.size() == 1 && transfer.levels[0].count == 16;
  };
  const std::vector<Transfer> transfers = dma.transfers();
  const auto tiles = std::ranges::count_if(transfers, is_one_tile);
  const bool same = std::ranges::equal(in.values<uint16_t>(), out.values<uint16_t>());
  std::cout << transfers.size() << " transfers, of which " << tiles << " are 16 bursts of 840 elements. At most "
            << dma.most_in_flight() << " were in flight.\n"
            << (same ? "The output equals the input, bit for bit.\n" : "The output is WRONG.\n");
  return same && transfers.size() == 400 && tiles == 400 && dma.most_in_flight() == 2 && dma.in_flight() == 0 ? 0 : 1;
}
