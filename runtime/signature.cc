#include "runtime/signature.h"

#include <algorithm>

#include "runtime/refuse.h"
#include "runtime/strides.h"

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
  if (a.layout != ArrayLayout::dense || b.layout != ArrayLayout::dense) return may_overlap(a, b);
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return std::max(a_begin, b_begin) < std::min(a_begin + a.bytes, b_begin + b.bytes);
}

// Whether each element of `part` is the element of `whole` that has the same indices.
bool is_start_of(const View& part, const View& whole) {
  for (size_t axis = 0; axis < part.shape.size(); ++axis) {
    if (part.shape[axis] > whole.shape[axis]) return false;
    if (part.bytes > 0 && part.shape[axis] > 1 && stride_of(part, axis) != stride_of(whole, axis)) return false;
  }
  return part.bytes == 0 || part.data == whole.data;
}

// For an output that is more than plain dense memory of its own.
[[gnu::noinline]] void check_output(const Signature& signature, std::span<const View* const> arrays, size_t index,
                                    Location where) {
  const View& array = *arrays[index];
  const auto refuse_output = [&](const std::string& fault, const char* hint) {
    refuse_call(signature, argument_name(signature, index) + " is an output, " + fault, hint, where);
  };
  if (array.is_read_only) refuse_output("but is read-only", "pass an array that may be written");
  if (may_overlap_itself(array)) {
    refuse_output("and may overlap itself: " + describe_strides(array), "give each element memory of its own");
  }
  if (const auto input = signature[index].in_place_with; input && !is_start_of(*arrays[*input], array)) {
    refuse_output(
        "and is built to update " + argument_name(signature, *input) + " in place, but does not start with it",
        "pass one array for both, or two crops of one array that start at the same element");
  }
}

bool is_updated_input(const ArgumentRule& rule) { return rule.in_place_with && !rule.is_output; }

// Code for a GPU takes a dense array to be aligned for its widest access.
ArrayLayout layout_for(const View& array, const ArgumentRule& rule) {
  const bool is_misaligned = rule.device != Device::cpu && !array.shape.empty() && array.bytes > 0 &&
                             reinterpret_cast<uintptr_t>(array.data) % widest_access_bytes != 0;
  return is_misaligned ? std::max(array.layout, ArrayLayout::rows) : array.layout;
}

// A GPU is sent its scalar inputs, and an empty array is nowhere.
[[gnu::noinline]] void check_memory(const Signature& signature, size_t index, const View& array, Location where) {
  const ArgumentRule& rule = signature[index];
  const bool is_sent = !array.is_on_gpu() && array.shape.empty() && !rule.is_output && !rule.in_place_with;
  if (array.is_on_gpu() == (rule.device == Device::cuda) || is_sent || array.bytes == 0) return;
  refuse_call(
      signature,
      argument_name(signature, index) + (array.is_on_gpu() ? " is in a GPU's memory, but the kernel runs on the CPU"
                                                           : " is in the CPU's memory, but the kernel runs on a GPU"),
      "copy it there with Array::to, or build the kernel for the other device", where);
}

}  // namespace

std::string argument_name(const Signature& signature, size_t index) {
  return "argument " + std::to_string(index + 1) + " (" + signature[index].name + ")";
}

void check_argument_count(const Signature& signature, size_t count, Location where) {
  if (count == signature.size()) return;
  refuse_call(signature,
              "the kernel needs " + std::to_string(signature.size()) + " arrays, but got " + std::to_string(count),
              "pass one for each tensor given to build, outputs included", where);
}

bool pass_arguments(const Signature& signature, std::span<const View* const> arrays, TautArray* passed,
                    Location where) {
  if (arrays.size() != signature.size()) check_argument_count(signature, arrays.size(), where);
  bool are_dense = true;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const View* array = arrays[i];
    if (array == nullptr || !fits(*array, signature[i])) refuse_argument(signature, i, array, where);
    passed[i] = {.data = array->data, .shape = array->shape.data()};
    if (array->is_on_gpu() || signature[i].device == Device::cuda) check_memory(signature, i, *array, where);
    if (layout_for(*array, signature[i]) != ArrayLayout::dense && !is_updated_input(signature[i])) are_dense = false;
  }
  for (size_t output = 0; output < arrays.size(); ++output) {
    const ArgumentRule& rule = signature[output];
    if (!rule.is_output) continue;
    if (!are_dense || arrays[output]->is_read_only || rule.in_place_with) {
      check_output(signature, arrays, output, where);
    }
    for (size_t other = 0; other < arrays.size(); ++other) {
      if (other == output || other == rule.in_place_with || !overlap(*arrays[output], *arrays[other])) continue;
      refuse_call(signature,
                  argument_name(signature, output) + " is an output, and overlaps " + argument_name(signature, other),
                  "give each output memory of its own, or name it in BuildOptions::in_place", where);
    }
  }
  return are_dense;
}

std::vector<ArrayLayout> layouts_of(const Signature& signature, std::span<const View* const> arrays) {
  std::vector<ArrayLayout> layouts(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    layouts[i] = is_updated_input(signature[i]) ? ArrayLayout::dense : layout_for(*arrays[i], signature[i]);
  }
  return layouts;
}

std::vector<int64_t> pass_strides(std::span<const ArrayLayout> layouts, std::span<const View* const> arrays,
                                  TautArray* passed) {
  size_t most_words = 0;
  for (const View* array : arrays) most_words += (2 * array->shape.size()) + 2;
  std::vector<int64_t> words;
  words.reserve(most_words);  // So that they never move.
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (layouts[i] == ArrayLayout::dense) continue;
    const View& array = *arrays[i];
    const auto [before_first, length] = span_of(array);
    passed[i] = {.data = static_cast<char*>(array.data) - (before_first * byte_size(array.type)),
                 .shape = words.data() + words.size()};
    words.insert(words.end(), array.shape.begin(), array.shape.end());
    for (size_t axis = 0; axis < array.shape.size(); ++axis) words.push_back(stride_of(array, axis));
    words.insert(words.end(), {before_first, length});
  }
  return words;
}

std::vector<int64_t> pass_shapes(const Signature& signature, std::span<const View* const> arrays, TautArray* passed,
                                 Location where) {
  std::vector<int64_t> shapes;
  shapes.reserve(usual_arguments);
  for (const ArgumentRule& rule : signature) {
    if (rule.is_output) shapes.insert(shapes.end(), rule.shape.begin(), rule.shape.end());
  }
  shapes.push_back(0);  // So that its data is never null.
  const int64_t* next = shapes.data();
  for (size_t i = 0; i < arrays.size(); ++i) {
    const ArgumentRule& rule = signature[i];
    if (arrays[i] != nullptr ? !fits(*arrays[i], rule) : !rule.is_output) {
      refuse_argument(signature, i, arrays[i], where);
    }
    if (arrays[i] == nullptr && !rule.follows_from_inputs) {
      refuse_call(signature,
                  "the shape of " + argument_name(signature, i) + " does not follow from those of the inputs",
                  "allocate it yourself, in the shape that you want", where);
    }
    passed[i] = {.data = nullptr, .shape = arrays[i] != nullptr ? arrays[i]->shape.data() : next};
    if (rule.is_output) next += rule.shape.size();
  }
  return shapes;
}

}  // namespace taut::detail
