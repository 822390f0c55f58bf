// Plain C loops, as someone without a compiler of tensors would write them.
#include <cstring>

#include "bench/peers/peers.h"

namespace peers::loops {
namespace {

template <class T>
Run prefix_sum_of(const Arrays& arrays) {
  return [in = arrays[0].values<T>().data(), out = arrays[1].values<T>().data(), length = arrays[0].size()] {
    T total = 0;
    for (int64_t i = 0; i < length; ++i) out[i] = total += in[i];
  };
}

}  // namespace

Run prefix_sum(const Arrays& arrays) {
  return arrays[0].dtype() == taut::DType::f32 ? prefix_sum_of<float>(arrays) : prefix_sum_of<int32_t>(arrays);
}

// It checks no index.
Run csr_gemv(const Arrays& arrays) {
  return [starts = arrays[0].values<int32_t>().data(), columns = arrays[1].values<int32_t>().data(),
          values = arrays[2].values<float>().data(), x = arrays[3].values<float>().data(),
          y = arrays[4].values<float>().data(), rows = arrays[4].size()] {
    for (int64_t i = 0; i < rows; ++i) {
      float total = 0;
      for (int32_t k = starts[i]; k < starts[i + 1]; ++k) total += values[k] * x[columns[k]];
      y[i] = total;
    }
  };
}

Run append_token(const Arrays& arrays, int64_t length) {
  const int64_t heads = arrays[1].shape()[0], capacity = arrays[1].shape()[1], width = arrays[1].shape()[2];
  return [=, token = arrays[0].values<float>().data(), cache = arrays[1].values<float>().data()] {
    for (int64_t h = 0; h < heads; ++h) {
      std::memcpy(&cache[((h * capacity) + length) * width], &token[h * width], width * sizeof(float));
    }
  };
}

}  // namespace peers::loops
