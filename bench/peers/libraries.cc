#include <cblas.h>
#include <omp.h>

#include <dnnl.hpp>

#include "bench/peers/peers.h"

namespace peers {
namespace {

struct Product {
  explicit Product(const Arrays& arrays)
      : m(static_cast<int>(arrays[2].shape()[0])),
        n(static_cast<int>(arrays[2].shape()[1])),
        k(static_cast<int>(arrays[0].shape()[1])),
        a(arrays[0].values<float>().data()),
        b(arrays[1].values<float>().data()),
        c(arrays[2].values<float>().data()) {}

  int m, n, k;
  float *a, *b, *c;
};

}  // namespace

namespace onednn {
namespace {

using dnnl::memory;
using Layout = memory::format_tag;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

memory::data_type type_of(const taut::Array& array) {
  if (array.dtype() == taut::DType::u8) return memory::data_type::u8;
  if (array.dtype() == taut::DType::i8) return memory::data_type::s8;
  return array.dtype() == taut::DType::i32 ? memory::data_type::s32 : memory::data_type::f32;
}

memory view(const taut::Array& array, const memory::dims& dims, Layout layout) {
  return {{dims, type_of(array), layout}, engine(), array.data()};
}

Run bound(const dnnl::primitive& primitive, const std::unordered_map<int, memory>& arguments) {
  return [=, stream = dnnl::stream(engine())]() mutable {
    primitive.execute(stream, arguments);
    stream.wait();
  };
}

}  // namespace

Run sgemm(const Arrays& arrays) {
  return [p = Product(arrays)] { dnnl::sgemm('N', 'N', p.m, p.n, p.k, 1, p.a, p.k, p.b, p.n, 0, p.c, p.n); };
}

Run integer_gemm(const Arrays& arrays) {
  const int64_t m = arrays[2].shape()[0], n = arrays[2].shape()[1], k = arrays[0].shape()[1];
  const uint8_t* a = arrays[0].values<uint8_t>().data();
  const int8_t* b = arrays[1].values<int8_t>().data();
  int32_t* c = arrays[2].values<int32_t>().data();
  return [=, no_offset = 0] { dnnl::gemm_u8s8s32('N', 'N', 'F', m, n, k, 1, a, k, 0, b, n, 0, 0, c, n, &no_offset); };
}

Run matmul(const Arrays& arrays) {
  const auto matrix = [&](size_t i) { return view(arrays[i], arrays[i].shape(), Layout::ab); };
  const memory a = matrix(0), b = matrix(1), c = matrix(2);
  const dnnl::matmul::primitive_desc plan(engine(), a.get_desc(), b.get_desc(), c.get_desc());
  return bound(dnnl::matmul(plan), {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
}

// The weights are put in oneDNN's own layout beforehand, which is not timed.
Run conv(const Arrays& arrays) {
  const int64_t size = arrays[0].shape()[0], channels = arrays[0].shape()[2];
  const memory::dims image{1, channels, size, size}, filters{channels, channels, 3, 3};
  const memory input = view(arrays[0], image, Layout::nhwc), output = view(arrays[3], image, Layout::nhwc);
  const memory bias = view(arrays[2], {channels}, Layout::a);
  dnnl::post_ops relu;
  relu.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(relu);
  const dnnl::convolution_forward::primitive_desc plan(engine(), dnnl::prop_kind::forward_inference,
                                                       dnnl::algorithm::convolution_direct, input.get_desc(),
                                                       {filters, memory::data_type::f32, Layout::any}, bias.get_desc(),
                                                       output.get_desc(), {1, 1}, {1, 1}, {1, 1}, attributes);

  const memory given = view(arrays[1], filters, Layout::hwio), weights(plan.weights_desc(), engine());
  bound(dnnl::reorder(given, weights), {{DNNL_ARG_FROM, given}, {DNNL_ARG_TO, weights}})();
  return bound(dnnl::convolution_forward(plan),
               {{DNNL_ARG_SRC, input}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, output}});
}

Run softmax(const Arrays& arrays) {
  const memory input = view(arrays[0], arrays[0].shape(), Layout::ab);
  const memory output = view(arrays[1], arrays[1].shape(), Layout::ab);
  const dnnl::softmax_forward::primitive_desc plan(engine(), dnnl::prop_kind::forward_inference,
                                                   dnnl::algorithm::softmax_accurate, input.get_desc(),
                                                   output.get_desc(), 1);
  return bound(dnnl::softmax_forward(plan), {{DNNL_ARG_SRC, input}, {DNNL_ARG_DST, output}});
}

void set_threads(int threads) { omp_set_num_threads(threads); }

std::string version() {
  const dnnl::version_t& v = *dnnl::version();
  return "oneDNN " + std::to_string(v.major) + "." + std::to_string(v.minor) + "." + std::to_string(v.patch);
}

}  // namespace onednn

namespace openblas {

Run sgemm(const Arrays& arrays) {
  return [p = Product(arrays)] {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p.m, p.n, p.k, 1, p.a, p.k, p.b, p.n, 0, p.c, p.n);
  };
}

void set_threads(int threads) { openblas_set_num_threads(threads); }

// Names the kernels that it picked, too.
std::string version() { return openblas_get_config(); }

}  // namespace openblas
}  // namespace peers
