// The reference evaluator: what tensors hold, from their definitions alone and with no schedule.
#pragma once

#include <taut/tensor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace taut::test {

// The data of one run. Inputs that are left out get seeded values, and sizes that nothing fixes a small prime.
struct Given {
  std::vector<std::pair<Tensor, Array>> inputs = {};
  std::vector<std::pair<Expr, int64_t>> sizes = {};
  // As in first_difference. At 0, kernels are built with strict floats.
  double tolerance = 0;
};

// The ways in which a right kernel may differ from the reference in the last bits of a float.
struct Inexactness {
  bool rounds_a_product = false;  // An f32 or f64 product was rounded, which a fused multiply-add would not do.
  bool approximates = false;      // A function such as exp was taken, which no two libraries round alike.
};

struct Reference {
  std::vector<Array> arrays = {};         // One per tensor asked for.
  std::optional<std::string> error = {};  // Why a kernel must throw: one of those tensors needs an element that fails.
  bool may_fail = false;                  // Some element of some stage fails, whether or not it is needed.
  Inexactness inexactness = {};
};

// Evaluates these tensors and all that they read. Throws an Error for a negative extent.
Reference evaluate_reference(const std::vector<Tensor>& tensors, const Given& given = {});

// The elements of one tensor. Throws an Error where a kernel must.
Array reference_of(const Tensor& tensor, const Given& given = {});

// One array per argument of a kernel: the data of each input, and rubbish for each output.
std::vector<Array> arrays_for(const std::vector<Tensor>& arguments, const Given& given = {});

}  // namespace taut::test
