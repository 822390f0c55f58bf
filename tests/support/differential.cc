#include "tests/support/differential.h"

#include <taut/explain.h>

#include <optional>
#include <string_view>

#include "tests/support/arrays.h"

namespace taut::test {
namespace {

class Comparison {
 public:
  Comparison(const std::vector<Tensor>& arguments, const Given& given)
      : arguments_(arguments),
        tolerance_(given.tolerance),
        fresh_(arrays_for(arguments, given)),
        reference_(evaluate_reference(arguments, given)) {}

  // Says what the kernel does wrong, if anything.
  std::optional<std::string> run(const Kernel& kernel, Fence side) const {
    std::vector<Array> arrays;
    for (const Array& array : fresh_) arrays.push_back(fenced(array, side));
    try {
      kernel.run(arrays);
    } catch (const Error& error) {
      if (reference_.may_fail && !is_internal(error)) return std::nullopt;
      return std::string("throws ") + error.what();
    }
    if (reference_.error) return "should throw, because " + *reference_.error;
    for (size_t k = 0; k < arrays.size(); ++k) {
      if (const auto difference = first_difference(arrays[k], reference_.arrays[k], tolerance_)) {
        return arguments_[k].name() + " " + *difference;
      }
    }
    return std::nullopt;
  }

 private:
  const std::vector<Tensor>& arguments_;
  double tolerance_;
  std::vector<Array> fresh_;
  Reference reference_;
};

Verdict wrong(std::string detail) { return {Verdict::Kind::wrong, std::move(detail)}; }

}  // namespace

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

  const Comparison comparison(arguments, given);
  if (const auto fault = comparison.run(checked, Fence::after)) return wrong("the checked kernel: " + *fault);
  for (const Fence side : {Fence::before, Fence::after}) {
    if (const auto fault = comparison.run(plain, side)) return wrong("the plain kernel: " + *fault);
  }
  return {};
}

bool is_internal(const Error& error) {
  return std::string_view(error.what()).find("internal error") != std::string_view::npos;
}

}  // namespace taut::test
