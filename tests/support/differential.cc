#include "tests/support/differential.h"

#include <taut/explain.h>

namespace taut::test {
namespace {

Verdict wrong(std::string detail) { return {Verdict::Kind::wrong, std::move(detail)}; }

}  // namespace

std::optional<std::string> Trial::fault_of(const Kernel& kernel, const Reference& expected, Fence side) const {
  std::vector<Array> arrays;
  for (const Array& array : arrays_) arrays.push_back(fenced(array, side));
  try {
    kernel.run(arrays);
  } catch (const Error& error) {
    if (expected.may_fail && !is_internal(error)) return std::nullopt;
    return std::string("throws ") + error.what();
  }
  if (expected.error) return "should throw, because " + *expected.error;
  for (size_t k = 0; k < expected.arrays.size(); ++k) {
    if (const auto difference = first_difference(arrays[k], expected.arrays[k], tolerance_)) {
      return arguments_[k].name() + " " + *difference;
    }
  }
  return std::nullopt;
}

Verdict compare_with_reference(const Schedule& schedule, const std::vector<Tensor>& arguments, const Given& given) {
  const bool strict_floats = given.tolerance == 0;
  Kernel plain;
  Kernel checked;
  try {
    plain = build(schedule, arguments, {.strict_floats = strict_floats});
    checked = build(schedule, arguments, {.checked = true, .strict_floats = strict_floats});
  } catch (const Error& error) {
    if (is_internal(error) || plain.defined()) return wrong(std::string("building throws ") + error.what());
    return {Verdict::Kind::refused, error.what()};
  }

  const Verification verification = verify_bounds(schedule, {.operation_limit = 4'000});
  if (!verification.counterexamples.empty()) return wrong("verify_bounds: " + verification.counterexamples[0]);

  const Trial trial(arguments, given);
  const Reference reference = evaluate_reference(arguments, given);
  if (const auto fault = trial.fault_of(checked, reference, Fence::after)) {
    return wrong("the checked kernel: " + *fault);
  }
  for (const Fence side : {Fence::before, Fence::after}) {
    if (const auto fault = trial.fault_of(plain, reference, side)) return wrong("the plain kernel: " + *fault);
  }
  return {};
}

}  // namespace taut::test
