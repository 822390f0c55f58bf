#include "tests/fuzz/arguments.h"

#include <fmt/ranges.h>

#include "te/expr/node.h"
#include "tests/arguments/views.h"

namespace taut::fuzz {
namespace {

size_t position_of(const Tensor& tensor, const std::vector<Tensor>& arguments) {
  return std::ranges::find_if(arguments, [&](const Tensor& other) { return other.same_as(tensor); }) -
         arguments.begin();
}

}  // namespace

std::optional<std::string> fault_on_views(const RandomProgram& program, const Kernel& kernel,
                                          const std::vector<Array>& expected) {
  const std::vector<Tensor> arguments = program.arguments();
  std::mt19937 random(program.script.size());
  std::vector<test::Spread> spreads;
  std::vector<Array> views;
  for (const Array& dense : test::arrays_for(arguments, program.given)) {
    spreads.emplace_back(dense, test::random_strides(dense.shape(), random() % 2 == 0, random));
    views.push_back(spreads.back().view());
  }
  try {
    kernel.run(views);
  } catch (const Error& error) {
    // An intrinsic's window may cross rows that follow one another only in a dense array.
    if (program.code.intrinsics.empty() || error.hint() != "pass a dense copy of each view") throw;
    return std::nullopt;
  }
  for (size_t k = 0; k < arguments.size(); ++k) {
    const std::string view =
        fmt::format("{}, as a view with the strides {}, ", arguments[k].name(), views[k].strides());
    if (const auto difference = test::first_difference(spreads[k].elements(), expected[k], 0)) {
      return view + *difference;
    }
    if (!spreads[k].has_untouched_gaps()) return view + "is written between its elements";
  }
  return std::nullopt;
}

std::optional<InPlace> any_update_in_place(const RandomProgram& program) {
  for (const Tensor& input : program.inputs) {
    for (const Tensor& output : program.outputs) {
      if (input.dtype() == output.dtype() && detail::same(input.shape(), output.shape())) return InPlace{input, output};
    }
  }
  return std::nullopt;
}

std::optional<std::string> fault_in_place(const RandomProgram& program, const Kernel& kernel, const InPlace& update,
                                          const std::vector<Array>& expected) {
  const std::vector<Tensor> arguments = program.arguments();
  std::vector<Array> arrays = test::arrays_for(arguments, program.given);
  const size_t input = position_of(update.input, arguments);
  arrays[position_of(update.output, arguments)] = arrays[input] = arrays[input].copy();
  kernel.run(arrays);
  for (size_t k = 0; k < arguments.size(); ++k) {
    const auto difference = k == input ? std::nullopt : test::first_difference(arrays[k], expected[k], 0);
    if (!difference) continue;
    return fmt::format("with {} in place of {}, {} {}", update.output.name(), update.input.name(), arguments[k].name(),
                       *difference);
  }
  return std::nullopt;
}

}  // namespace taut::fuzz
