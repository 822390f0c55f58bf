#include "runtime/signature.h"

#include <fmt/format.h>
#include <fmt/ostream.h>

#include <algorithm>

#include "runtime/array.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

std::string describe(const ArgumentRule& rule) {
  return fmt::format("{} {}", fmt::streamed(rule.type), rule.shape_text);
}

std::string argument_name(const Signature& signature, size_t index) {
  return fmt::format("argument {} ({})", index + 1, signature[index].name);
}

[[noreturn]] void refuse_call(const Signature& signature, std::string cause, std::string hint, Location where) {
  std::vector<std::string> parameters;
  for (const ArgumentRule& rule : signature) parameters.push_back(fmt::format("{}: {}", rule.name, describe(rule)));
  refuse(where, {.cause = std::move(cause),
                 .state = fmt::format("the kernel takes {}", fmt::join(parameters, ", ")),
                 .hint = std::move(hint)});
}

[[noreturn, gnu::noinline]] void refuse_argument(const Signature& signature, size_t index, const Array& array,
                                                 Location where) {
  refuse_call(signature,
              fmt::format("{} must be {}, but is {}", argument_name(signature, index), describe(signature[index]),
                          array.defined() ? describe_array(array.dtype(), array.shape()) : "a null Array"),
              "pass arrays of those types and shapes, in the order given to build", where);
}

bool fits(const ArrayData& array, const ArgumentRule& rule) {
  const auto allows = [](int64_t wanted, int64_t given) {
    return wanted == given || wanted == ArgumentRule::any_extent;
  };
  return array.type == rule.type && std::ranges::equal(rule.shape, array.shape, allows);
}

bool overlap(const ArrayData& a, const ArrayData& b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return std::max(a_begin, b_begin) < std::min(a_begin + a.bytes, b_begin + b.bytes);
}

}  // namespace

void pass_arguments(const Signature& signature, std::span<const Array* const> arrays, TautArray* passed,
                    Location where) {
  if (arrays.size() != signature.size()) {
    refuse_call(signature, fmt::format("the kernel needs {} arrays, but got {}", signature.size(), arrays.size()),
                "pass one for each tensor given to build, outputs included", where);
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Array& array = *arrays[i];
    if (!array.defined() || !fits(*array.shared(), signature[i])) refuse_argument(signature, i, array, where);
    passed[i] = {.data = array->data, .shape = array->shape.data()};
  }
  for (size_t output = 0; output < arrays.size(); ++output) {
    if (!signature[output].is_output) continue;
    for (size_t other = 0; other < arrays.size(); ++other) {
      if (other == output || !overlap(*arrays[output]->shared(), *arrays[other]->shared())) continue;
      refuse_call(signature,
                  fmt::format("{} is an output, and overlaps {}", argument_name(signature, output),
                              argument_name(signature, other)),
                  "give each output memory of its own", where);
    }
  }
}

}  // namespace taut::detail
