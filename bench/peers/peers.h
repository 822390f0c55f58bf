// The kernels of bench/kernels, as the peers run them. Each takes the same arrays as Taut's, in the same order.
#pragma once

#include <taut/array.h>

#include <functional>
#include <string>
#include <vector>

namespace peers {

using Arrays = std::vector<taut::Array>;

// One call of a kernel that is ready, on arrays that are bound to it.
using Run = std::function<void()>;

// A Run that another process serves. It times its own calls, as a message would take longer than some of them.
struct RemoteRun {
  Run call;
  std::function<double()> best_of_turn;

  void operator()() const { call(); }
};

// These define, schedule and compile a pipeline.
namespace halide {

Run reshape(const Arrays& arrays);
Run sgemm(const Arrays& arrays);
Run integer_gemm(const Arrays& arrays);
Run conv(const Arrays& arrays);
Run blur(const Arrays& arrays);
Run softmax(const Arrays& arrays);
Run transpose(const Arrays& arrays);
Run embedding_bag(const Arrays& arrays);
Run argmax_gather(const Arrays& arrays);
Run increment_by_realize(const Arrays& arrays);
Run increment_by_callable(const Arrays& arrays);

Run iir_blur(const Arrays& arrays);
Run equalize(const Arrays& arrays);
Run bilateral_grid(const Arrays& arrays);
Run local_laplacian(const Arrays& arrays);
Run demosaic(const Arrays& arrays);
Run harris(const Arrays& arrays);
// From now on these six take no schedule of ours.
void leave_images_to_adams2019();

void set_threads(int threads);
std::string version();

}  // namespace halide

namespace onednn {

Run sgemm(const Arrays& arrays);
Run integer_gemm(const Arrays& arrays);
Run matmul(const Arrays& arrays);
Run conv(const Arrays& arrays);
Run softmax(const Arrays& arrays);

void set_threads(int threads);
std::string version();

}  // namespace onednn

namespace openblas {

Run sgemm(const Arrays& arrays);

void set_threads(int threads);
std::string version();

}  // namespace openblas

namespace loops {

Run prefix_sum(const Arrays& arrays);
Run csr_gemv(const Arrays& arrays);
// Takes the token, and a cache that has `length` of them and room for more.
Run append_token(const Arrays& arrays, int64_t length);

}  // namespace loops

namespace python {

Run torch_attention(const Arrays& arrays);
Run torch_causal_attention(const Arrays& arrays);
Run onnxruntime_four_bit_gemv(const Arrays& arrays);

// For those that are prepared from now on.
void set_threads(int threads);
// Of the packages that have run, each after a semicolon.
std::string versions();

}  // namespace python

}  // namespace peers
