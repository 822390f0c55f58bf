#include "bench/peers/benchmarks.h"

#include <fmt/format.h>
#include <taut/taut.h>

#include <cstring>

#include "bench/kernels/argmax_gather.h"
#include "bench/kernels/blur.h"
#include "bench/kernels/conv.h"
#include "bench/kernels/embedding_bag.h"
#include "bench/kernels/integer_gemm.h"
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
    const auto matrix = [n] { return Array({n, n}, DType::f32); };
    return by_taut("", &Sgemm::large_schedule, n, n, n).prepare({matrix(), matrix(), matrix()});
  };
  product.contenders.push_back({"Taut's SGEMM", ceiling, of_floats});
  product.goals = {{"Taut", {"Taut's SGEMM"}, 0.65}};
  return product;
}

}  // namespace

std::vector<Benchmark> all_benchmarks() {
  const Contender memcpy{"memcpy", ceiling, copy_bytes};
  return {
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
      {"Conv",
       Conv().arguments(),
       {by_taut("Taut", &Conv::schedule), {"Halide", compiler, halide::conv}, {"oneDNN", library, onednn::conv}},
       {{"Taut", {"oneDNN"}, 1.05, compute_bound_speed_up}}},
      {"Blur",
       Blur().arguments(),
       {by_taut("Taut", &Blur::schedule), {"Halide", compiler, halide::blur}, memcpy},
       {{"Taut", {"Halide"}, 0.95}}},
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
      {"Trivial call",
       Increment().arguments(),
       {by_taut("Taut", &Increment::schedule),
        {"Halide", compiler, halide::increment_by_realize},
        {"Halide Callable", library, halide::increment_by_callable}},
       {{"Taut", {"Halide"}, 0.5}}},
  };
}

}  // namespace peers
