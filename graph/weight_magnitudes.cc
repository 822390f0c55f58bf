#include "graph/weight_magnitudes.h"

#include <taut/operator.h>

#include <numeric>

#include "runtime/mapped_pages.h"
#include "te/tensor/definition.h"

namespace taut::detail {
namespace {

template <class Code>
std::vector<Magnitudes> measured(const Array& codes, int axis, int zero) {
  const std::vector<int64_t>& shape = codes.shape();
  const int64_t run = std::accumulate(shape.begin() + axis + 1, shape.end(), int64_t{1}, std::multiplies());
  std::vector<Magnitudes> all(shape[axis]);
  for (std::span<const Code> rest = codes.values<const Code>(); !rest.empty();) {
    for (Magnitudes& each : all) {
      Magnitudes so_far = each;
      for (const Code code : rest.first(run)) {
        const int64_t magnitude = std::abs(code - zero);
        so_far = {std::max(so_far.largest, magnitude), so_far.total + magnitude};
      }
      each = so_far;
      rest = rest.subspan(run);
    }
  }
  release_pages(codes);
  return all;
}

// Nothing if the codes cannot be found.
std::vector<Magnitudes> of_codes(const Tensor& x, int axis, int zero) {
  if (const auto* constant = x->formula.as<Formula::Constant>()) {
    if (x.dtype() == DType::i8) return measured<int8_t>(constant->data, axis, zero);
    return x.dtype() == DType::u8 ? measured<uint8_t>(constant->data, axis, zero) : std::vector<Magnitudes>();
  }
  const Operation operation = operation_of(x);
  if (operation.name == "transpose") {
    const auto& order = std::get<std::vector<int64_t>>(operation.attributes.at("axes"));
    return of_codes(operation.inputs[0], static_cast<int>(order[axis]), zero);
  }
  if (operation.name != "centre" || x.dtype() != DType::i16) return {};
  const ConstantInterval zeros = operation.inputs[1]->known[0].limits;
  if (zeros.min != zeros.max || byte_size(operation.inputs[1].dtype()) > 1) return {};
  return of_codes(operation.inputs[0], axis, zero + static_cast<int>(zeros.min));
}

}  // namespace

std::vector<Magnitudes> magnitudes_along(const Tensor& weights, int axis) {
  if (std::vector<Magnitudes> found = of_codes(weights, axis, 0); !found.empty()) return found;
  const int64_t extent = weights.shape()[axis]->payload, largest = largest_magnitude(weights);
  const int64_t each = product_of(weights.shape())->payload / std::max<int64_t>(extent, 1);
  return std::vector(extent, Magnitudes{largest, largest * each});
}

int64_t largest_magnitude(const Tensor& x) {
  const ConstantInterval limits = intersection(x->known[x.result()].limits, bounds_of_type(x.dtype()));
  return static_cast<int64_t>(std::min<Wide>(std::max(-limits.min, limits.max), INT64_MAX));
}

}  // namespace taut::detail
