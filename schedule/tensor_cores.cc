// What a tensor core computes, as an intrinsic. lower/gpu/tensor_cores.cc has a warp do it.
#include <taut/gpu.h>
#include <taut/reduce.h>

#include <array>

#include "runtime/layout.h"
#include "runtime/refuse.h"
#include "schedule/intrinsic.h"

namespace taut {
namespace detail {
namespace {

constexpr std::array tensor_core_factors{DType::f16, DType::bf16, DType::i8};

std::string tensor_core_name(DType factors) { return "tensor_core." + name_of(factors); }

}  // namespace

std::optional<DType> factors_of_tensor_core(std::string_view name) {
  const auto* const found = std::ranges::find(tensor_core_factors, name, tensor_core_name);
  return found == tensor_core_factors.end() ? std::nullopt : std::optional(*found);
}

}  // namespace detail

Intrinsic tensor_core(DType factors, Location where) {
  if (std::ranges::count(detail::tensor_core_factors, factors) == 0) {
    detail::refuse(where, {.cause = "tensor cores do not take " + detail::name_of(factors),
                           .hint = "cast the factors to f16, bf16 or i8"});
  }
  const int64_t depth = 32 / byte_size(factors);
  const Tensor a = placeholder({16, depth}, factors, "a"), b = placeholder({depth, 8}, factors, "b");
  const Axis k = reduce_axis(depth, "k");
  const auto element = [&](const Expr& i, const Expr& j) {
    const Expr x = a(i, k), y = b(k, j);
    return sum(is_float(factors) ? relaxed_mul(x, y) : cast(DType::i32, x) * cast(DType::i32, y), {k});
  };
  const Tensor product = compute({16, 8}, element, detail::tensor_core_name(factors));
  return Intrinsic(std::make_shared<const detail::IntrinsicData>(detail::IntrinsicData{
      .definition = product, .inputs = {a, b}, .function = {}, .options = {}, .is_tensor_core = true}));
}

}  // namespace taut
