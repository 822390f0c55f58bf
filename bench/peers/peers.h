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

}  // namespace peers
