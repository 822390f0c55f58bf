#include "tests/support/testing.h"

#include <algorithm>
#include <stdexcept>

#include "tests/support/differential.h"

namespace taut::test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionSuccess;

std::vector<int64_t> constants(const std::vector<Expr>& exprs) {
  std::vector<int64_t> values(exprs.size());
  std::ranges::transform(exprs, values.begin(), [](const Expr& e) { return e.as_int().value_or(-1); });
  return values;
}

}  // namespace

AssertionResult matches_reference(const Schedule& schedule, const std::vector<Tensor>& arguments, const Given& given) {
  const Verdict verdict = compare_with_reference(schedule, arguments, given);
  if (verdict.kind == Verdict::Kind::agrees) return AssertionSuccess();
  return AssertionFailure() << verdict.detail << "\n" << schedule;
}

AssertionResult matches_reference_on_gpu(const Schedule& schedule, const std::vector<Tensor>& arguments,
                                         const Given& given) {
  const Reference reference = evaluate_reference(arguments, given);
  for (const uint64_t seed : {0, 1}) {
    const Kernel kernel =
        build(schedule, arguments, {.strict_floats = given.tolerance == 0, .device = Device::simulated, .seed = seed});
    if (const auto fault = Trial(arguments, given).fault_of(kernel, reference, Fence::before)) {
      return ::testing::AssertionFailure() << *fault;
    }
  }
  return ::testing::AssertionSuccess();
}

std::vector<double> result_of(const Schedule& schedule, const std::vector<Tensor>& arguments, const Given& given,
                              const BuildOptions& options) {
  std::vector<Array> arrays = arrays_for(arguments, given);
  for (Array& array : arrays) array = fenced(array, Fence::after);
  build(schedule, arguments, options).run(arrays);
  return numbers_of(arrays.back());
}

std::vector<int64_t> extents_of(const Schedule& schedule, const Tensor& tensor) {
  return constants(infer_bound(schedule).region(tensor).extents());
}

std::vector<int64_t> strides_of(const Schedule& schedule, const Tensor& tensor) {
  return constants(infer_bound(schedule).region(tensor).strides());
}

int64_t held_by(const Schedule& schedule, const Tensor& tensor) {
  const Expr held = infer_bound(schedule).region(tensor).allocated_elements();
  if (!held.as_int()) throw std::logic_error(tensor.name() + " holds " + printed(held) + ", which is no constant");
  return *held.as_int();
}

bool is_box(const Schedule& schedule, const Tensor& tensor) { return infer_bound(schedule).region(tensor).is_box(); }

int64_t evaluations_of(const Schedule& schedule, const std::vector<Tensor>& arguments, const Tensor& tensor,
                       const Given& given) {
  const Kernel kernel = build(schedule, arguments, {.checked = true});
  kernel.run(arrays_for(arguments, given));
  return evaluations_in(kernel, tensor);
}

int64_t evaluations_in(const Kernel& kernel, const Tensor& tensor) {
  for (const StageProfile& stage : kernel.profile()) {
    if (stage.name == tensor.name()) return stage.evaluations;
  }
  throw std::logic_error("the profile has no stage named " + tensor.name());
}

AssertionResult is_refused(const std::function<void()>& action, const std::vector<std::string>& message_parts) {
  try {
    action();
  } catch (const Error& error) {
    if (is_internal(error)) return AssertionFailure() << error.what();
    // A line of C++ is left out, or a part such as "test" would be found in the name of its file.
    const Location place = error.place().is_cpp() ? Location() : error.place();
    const std::string message = Error(place, error.cause(), error.state(), error.hint()).what();
    for (const std::string& part : message_parts) {
      if (part != error.place().text() + ":" && message.find(part) == std::string::npos) {
        return AssertionFailure() << '"' << part << "\" is missing from\n" << error.what();
      }
    }
    return AssertionSuccess();
  }
  return AssertionFailure() << "no Error was thrown";
}

std::string here(int lines_down, Location where) {
  return std::string(where.file_name()) + ":" + std::to_string(static_cast<int>(where.line()) + lines_down) + ":";
}

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

}  // namespace taut::test
