// The arrays on which a kernel is timed.
#include <fmt/format.h>

#include <random>

#include "autoschedule/search/tuner.h"
#include "graph/boxes/restate.h"
#include "graph/size_values.h"
#include "runtime/array.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

// Floats lie between 0 and 1, and narrow integers are noise, as pixels. Wider ones are 0, since they may be indices.
Array made_up_for(const Tensor& input, std::mt19937_64& random, Location where) {
  if (std::ranges::any_of(input.shape(), uses_size)) {
    refuse(where, {.cause = fmt::format("no array can be made up for {}, of shape {}", input.name(),
                                        shape_text(input.shape())),
                   .hint = "give typical inputs"});
  }
  Array array = allocate_array(shape_at(input, {}), input.dtype(), where);
  const auto fraction = [&] { return static_cast<float>(1 + (random() % 255)) / 256; };
  const DType type = input.dtype();
  if (type == DType::f32) std::ranges::generate(array.values<float>(), fraction);
  if (type == DType::f64) std::ranges::generate(array.values<double>(), fraction);
  if (is_half(type)) {
    const uint64_t one_half = type == DType::f16 ? 0x3800 : 0x3f00;
    std::ranges::generate(array.values<uint16_t>(), [&] { return one_half + (random() % 128); });
  } else if (byte_size(type) <= 2) {
    const uint64_t values = type == DType::boolean ? 2 : 256;
    std::generate_n(static_cast<uint8_t*>(array.data()), array->bytes, [&] { return random() % values; });
  }
  return array;
}

}  // namespace

std::shared_ptr<TuningProblem> problem_for(const KernelToTune& kernel, int threads, Location where) {
  std::vector<Tensor> inputs;
  for (const Tensor& argument : kernel.arguments) {
    if (!argument.defined()) refuse(where, {.cause = "an argument is null", .hint = "assign to it first"});
    if (argument->formula.is_input()) inputs.push_back(argument);
  }
  if (!kernel.inputs.empty() && kernel.inputs.size() != inputs.size()) {
    refuse(where,
           {.cause = fmt::format("the kernel has {} inputs, but got {} arrays", inputs.size(), kernel.inputs.size()),
            .hint = "give one for each input, and none for the outputs"});
  }
  std::mt19937_64 random;
  std::vector<Array> given;
  std::vector<std::vector<int64_t>> shapes;
  for (const Tensor& input : inputs) {
    const Array array = kernel.inputs.empty() ? made_up_for(input, random, where) : kernel.inputs[given.size()];
    shapes.push_back(given.emplace_back(array.is_dense() ? array : array.copy(where)).shape());
  }
  const auto problem = std::make_shared<TuningProblem>(TuningProblem{kernel.schedule, kernel.arguments, {}, threads});
  problem->sizes = sizes_from_shapes(inputs, shapes, where);
  SizeValues values;
  for (const auto& [size, value] : problem->sizes) values.emplace_back(size, value->payload);
  auto next = given.begin();
  for (const Tensor& argument : kernel.arguments) {
    problem->arrays.push_back(
        argument->formula.is_input() ? *next++ : allocate_array(shape_at(argument, values), argument.dtype(), where));
  }
  return problem;
}

}  // namespace taut::detail
