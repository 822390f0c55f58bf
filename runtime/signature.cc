#include "runtime/signature.h"

#include <algorithm>

#include "runtime/refuse.h"

namespace taut::detail {
namespace {

std::string describe(const ArgumentRule& rule) { return name_of(rule.type) + " " + rule.shape_text; }

[[noreturn]] void refuse_call(const Signature& signature, std::string cause, std::string hint, Location where) {
  std::string parameters;
  for (const ArgumentRule& rule : signature) {
    parameters += (parameters.empty() ? "" : ", ") + rule.name + ": " + describe(rule);
  }
  refuse(where, {.cause = std::move(cause), .state = "the kernel takes " + parameters, .hint = std::move(hint)});
}

// It is kept out of line, so that a call that passes does not pay for its frame.
[[noreturn, gnu::noinline]] void refuse_argument(const Signature& signature, size_t index, const View* array,
                                                 Location where) {
  refuse_call(signature,
              argument_name(signature, index) + " must be " + describe(signature[index]) + ", but is " +
                  (array != nullptr ? describe_array(array->type, array->shape) : "a null Array"),
              "pass arrays of those types and shapes, in that order", where);
}

bool fits(const View& array, const ArgumentRule& rule) {
  const auto allows = [](int64_t wanted, int64_t given) {
    return wanted == given || wanted == ArgumentRule::any_extent;
  };
  return array.type == rule.type && std::ranges::equal(rule.shape, array.shape, allows);
}

bool overlap(const View& a, const View& b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return std::max(a_begin, b_begin) < std::min(a_begin + a.bytes, b_begin + b.bytes);
}

}  // namespace

std::string argument_name(const Signature& signature, size_t index) {
  return "argument " + std::to_string(index + 1) + " (" + signature[index].name + ")";
}

void pass_arguments(const Signature& signature, std::span<const View* const> arrays, TautArray* passed,
                    Location where) {
  if (arrays.size() != signature.size()) {
    refuse_call(
        signature,
        "the kernel needs " + std::to_string(signature.size()) + " arrays, but got " + std::to_string(arrays.size()),
        "pass one for each tensor given to build, outputs included", where);
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    const View* array = arrays[i];
    if (array == nullptr || !fits(*array, signature[i])) refuse_argument(signature, i, array, where);
    passed[i] = {.data = array->data, .shape = array->shape.data()};
  }
  for (size_t output = 0; output < arrays.size(); ++output) {
    if (!signature[output].is_output) continue;
    for (size_t other = 0; other < arrays.size(); ++other) {
      if (other == output || !overlap(*arrays[output], *arrays[other])) continue;
      refuse_call(signature,
                  argument_name(signature, output) + " is an output, and overlaps " + argument_name(signature, other),
                  "give each output memory of its own", where);
    }
  }
}

}  // namespace taut::detail
