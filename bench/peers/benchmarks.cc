#include "bench/peers/benchmarks.h"

#include <fmt/format.h>
#include <taut/taut.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "bench/kernels/argmax_gather.h"
#include "bench/kernels/attention.h"
#include "bench/kernels/blur.h"
#include "bench/kernels/conv.h"
#include "bench/kernels/csr_gemv.h"
#include "bench/kernels/embedding_bag.h"
#include "bench/kernels/four_bit_gemv.h"
#include "bench/kernels/integer_gemm.h"
#include "bench/kernels/kv_cache.h"
#include "bench/kernels/prefix_sum.h"
#include "bench/kernels/reshape.h"
#include "bench/kernels/sgemm.h"
#include "bench/kernels/softmax.h"
#include "bench/kernels/transpose.h"
#include "bench/peers/by_taut.h"

namespace peers {
namespace {

using namespace taut;
using namespace taut::kernels;
using enum Contender::Kind;

Run copy_bytes(const Arrays& arrays) {
  const Array& to = arrays.back();
  return [=] { std::memcpy(to.data(), arrays[0].data(), to.size() * byte_size(to.dtype())); };
}

struct Increment {
  Tensor input = placeholder({1}, DType::f32);
  Tensor output = compute({1}, [&](Expr i) { return input(i) + 1; });

  std::vector<Tensor> arguments() const { return {input, output}; }
  Schedule schedule(const Target& /*target*/) const { return Schedule({output}); }
};

// Kernels that are bound by arithmetic should gain this much from a second thread.
constexpr double compute_bound_speed_up = 1.8;

Goal against_libraries(std::string contender, double limit) {
  return {std::move(contender), {"oneDNN sgemm", "oneDNN matmul", "OpenBLAS"}, limit, compute_bound_speed_up};
}

Benchmark sgemm(int64_t m, int64_t n, int64_t k, double limit, decltype(&Sgemm::schedule) schedule = &Sgemm::schedule) {
  return {fmt::format("SGEMM {}x{}x{}", m, n, k),
          Sgemm(m, n, k).arguments(),
          {by_taut("Taut", schedule, m, n, k),
           {"Halide", compiler, halide::sgemm},
           {"oneDNN sgemm", library, onednn::sgemm},
           {"oneDNN matmul", library, onednn::matmul},
           {"OpenBLAS", library, openblas::sgemm}},
          {against_libraries("Taut", limit)}};
}

Benchmark with_symbolic_sizes(Benchmark product, double limit) {
  const Contender symbolic = by_taut("Taut, symbolic", &Sgemm::schedule, size_var(), size_var(), size_var());
  product.contenders.insert(product.contenders.begin() + 1, symbolic);
  product.goals.push_back(against_libraries(symbolic.name, limit));
  return product;
}

// Without a dot product of bytes oneDNN is not exact for every u8, so there the measure is Taut's product of floats.
Benchmark integer_gemm(int64_t n) {
  Benchmark product{fmt::format("u8 x i8 GEMM {0}x{0}x{0}", n),
                    IntegerGemm(n, n, n).arguments(),
                    {by_taut("Taut", &IntegerGemm::large_schedule, n, n, n),
                     {"Halide", compiler, halide::integer_gemm},
                     {"oneDNN gemm", library, onednn::integer_gemm},
                     {"oneDNN matmul", library, onednn::matmul}},
                    {{"Taut", {"oneDNN gemm", "oneDNN matmul"}, 1.1, compute_bound_speed_up}}};
  if (find_target().instructions.dot_8bit) return product;
  const auto of_floats = [n](const Arrays& /*integers*/) {
    // Memory that was never written is all one page of zeros, which some CPUs read at half the speed.
    const auto matrix = [n] {
      const Array ones({n, n}, DType::f32);
      std::ranges::fill(ones.values<float>(), 1);
      return ones;
    };
    return by_taut("", &Sgemm::large_schedule, n, n, n).prepare({matrix(), matrix(), matrix()});
  };
  product.contenders.push_back({"Taut's SGEMM", ceiling, of_floats});
  product.goals = {{"Taut", {"Taut's SGEMM"}, 0.65}};
  return product;
}

Benchmark four_bit_gemv(int64_t n) {
  const int64_t panels = n / FourBitGemv::panel_rows, groups = n / FourBitGemv::group_size;
  return {.name = fmt::format("4-bit GEMV {0}x{0}", n),
          .arguments = FourBitGemv(panels, groups).arguments(),
          .contenders = {by_taut("Taut", &FourBitGemv::schedule, panels, groups),
                         {"ONNX Runtime", library, python::onnxruntime_four_bit_gemv}},
          .goals = {{"Taut", {"ONNX Runtime"}, 0.9}},
          .tolerance = 0.01};  // Of sums that are in the thousands.
}

Benchmark attention(std::string name, Mask mask, Run (*by_torch)(const Arrays&)) {
  constexpr int64_t heads = 12, length = 1024, width = 64;
  return {.name = std::move(name),
          .arguments = Attention(heads, length, width, mask).arguments(),
          .contenders = {by_taut("Taut", &Attention::schedule, heads, length, width, mask),
                         by_taut("Taut, online", &OnlineAttention::schedule, heads, length, width, mask),
                         {"PyTorch", library, by_torch}},
          .goals = {{"Taut", {"PyTorch"}, 0.9}},
          .tolerance = 1e-4};  // Of means of numbers up to 4.
}

Benchmark prefix_sum(std::string_view type_name, DType type, int64_t length) {
  return {fmt::format("Prefix sum of {} {}", length, type_name),
          PrefixSum(length, type).arguments(),
          {by_taut("Taut", &PrefixSum::schedule, length, type), {"C loop", library, loops::prefix_sum}},
          {{"Taut", {"C loop"}, 0.7}}};
}

// The entries fall into the rows and the columns at random.
Benchmark csr_gemv(int64_t n, int64_t entries_per_row) {
  const int64_t entries = n * entries_per_row;
  const auto fill = [=](const Arrays& arrays) {
    std::mt19937 random;
    const std::span<int32_t> starts = arrays[0].values<int32_t>(), columns = arrays[1].values<int32_t>();
    std::ranges::fill(starts, 0);
    for (int64_t entry = 0; entry < entries; ++entry) ++starts[1 + (random() % n)];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (int32_t& column : columns) column = static_cast<int32_t>(random() % n);
    for (int64_t i = 0; i < n; ++i) std::sort(&columns[0] + starts[i], &columns[0] + starts[i + 1]);
  };
  return {.name = fmt::format("CSR GEMV, {} in a row", entries_per_row),
          .arguments = CsrGemv(n, n, entries).arguments(),
          .contenders = {by_taut("Taut", &CsrGemv::schedule, n, n, entries), {"C loop", library, loops::csr_gemv}},
          .goals = {{"Taut", {"C loop"}, 1}},
          .fill = fill};
}

// An append to a long cache races against one to the first few tokens of the same array. That has room to
// spare, so that both are given strided views.
Benchmark kv_cache(int64_t short_length, int64_t long_length) {
  const auto append_after = [](int64_t length) {
    return [length](const Arrays& arrays) -> Run {
      const KvCache cache;
      const Kernel kernel = build(cache.schedule(find_target()), cache.arguments(), cache.in_place());
      const Arrays crops{arrays[1].crop(1, 0, length), arrays[0], arrays[1].crop(1, 0, length + 1)};
      return [=] { kernel.run(crops); };
    };
  };
  const Tensor token = KvCache().token;
  const std::string short_cache = fmt::format("{} tokens", short_length);
  return {fmt::format("KV cache of {} tokens", long_length),
          {token, placeholder({token.shape()[0], long_length + 9, token.shape()[2]}, token.dtype())},
          {{"Taut", compiler, append_after(long_length)},
           {short_cache, ceiling, append_after(short_length)},
           {"C loop", library, [=](const Arrays& arrays) { return loops::append_token(arrays, long_length); }}},
          {{"Taut", {short_cache}, 1.1}}};
}

}  // namespace

std::vector<Benchmark> all_benchmarks() {
  const Contender memcpy{"memcpy", ceiling, copy_bytes};
  // With narrower vectors both blurs run at the speed of memcpy.
  const double blur_limit = find_target().vector_bytes >= 64 ? 0.95 : 1;
  std::vector<Benchmark> all{
      {"Reshape",
       Reshape().arguments(),
       {by_taut("Taut", &Reshape::schedule),
        by_taut("Taut, tuned", &Reshape::tuned_schedule),
        {"Halide", compiler, halide::reshape},
        memcpy},
       {{"Taut", {"memcpy"}, 4}, {"Taut, tuned", {"memcpy"}, 1.75}}},
      sgemm(1024, 1024, 1024, 1, &Sgemm::large_schedule),
      with_symbolic_sizes(sgemm(1000, 999, 1001, 1), 1.1),
      sgemm(256, 256, 256, 1.25),
      sgemm(2048, 2048, 2048, 1.25, &Sgemm::large_schedule),
      sgemm(4096, 64, 4096, 1.25, &Sgemm::narrow_schedule),
      integer_gemm(1024),
      four_bit_gemv(4096),
      attention("Attention", Mask::none, python::torch_attention),
      attention("Attention, causal", Mask::causal, python::torch_causal_attention),
      {"Conv",
       Conv().arguments(),
       {by_taut("Taut", &Conv::schedule), {"Halide", compiler, halide::conv}, {"oneDNN", library, onednn::conv}},
       {{"Taut", {"oneDNN"}, 1.05, compute_bound_speed_up}}},
      {"Blur",
       Blur().arguments(),
       {by_taut("Taut", &Blur::schedule), {"Halide", compiler, halide::blur}, memcpy},
       {{"Taut", {"Halide"}, blur_limit}}},
      {"Softmax",
       Softmax().arguments(),
       {by_taut("Taut", &Softmax::schedule),
        {"Halide", compiler, halide::softmax},
        {"oneDNN", library, onednn::softmax},
        memcpy},
       {{"Taut", {"Halide"}, 0.8}}},
      {"Transpose",
       Transpose().arguments(),
       {by_taut("Taut", &Transpose::schedule), {"Halide", compiler, halide::transpose}, memcpy},
       {{"Taut", {"Halide"}, 0.6}}},
      {"Embedding bag",
       EmbeddingBag().arguments(),
       {by_taut("Taut", &EmbeddingBag::schedule), {"Halide", compiler, halide::embedding_bag}},
       {{"Taut", {"Halide"}, 1}}},
      {"argmax, gather",
       ArgmaxGather().arguments(),
       {by_taut("Taut", &ArgmaxGather::schedule), {"Halide", compiler, halide::argmax_gather}},
       {{"Taut", {"Halide"}, 1.25}}},
      prefix_sum("f32", DType::f32, 1 << 16),
      prefix_sum("f32", DType::f32, 1 << 22),
      prefix_sum("i32", DType::i32, 1 << 16),
      prefix_sum("i32", DType::i32, 1 << 22),
      csr_gemv(16384, 64),
      kv_cache(16, 8192),
      {"Trivial call",
       Increment().arguments(),
       {by_taut("Taut", &Increment::schedule),
        {"Halide", compiler, halide::increment_by_realize},
        {"Halide Callable", library, halide::increment_by_callable}},
       {{"Taut", {"Halide"}, 0.5}}},
  };
  std::ranges::move(image_benchmarks(), std::back_inserter(all));
  return all;
}

}  // namespace peers
