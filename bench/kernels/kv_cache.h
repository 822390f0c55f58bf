// Appends one token to a KV cache of any length.
#pragma once

#include <taut/taut.h>

namespace taut::kernels {

struct KvCache {
  explicit KvCache(int64_t heads = 8, int64_t width = 128)
      : past(placeholder({heads, length, width}, DType::f32, "past")),
        token(placeholder({heads, 1, width}, DType::f32, "token")),
        present(op::concat({past, token}, 1)) {}

  std::vector<Tensor> arguments() const { return {past, token, present}; }

  // With these, `past` and `present` are crops of one array, and only the token is written.
  BuildOptions in_place() const { return {.in_place = {{past, present}}}; }

  Schedule schedule(const Target& target) const {
    const Schedule s({present});
    s[present].vectorize(s[present].split(present.axis(2), 4 * target.lanes(DType::f32)).second);
    return s;
  }

  Expr length = size_var("length");
  Tensor past, token, present;
};

}  // namespace taut::kernels
