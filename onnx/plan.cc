#include "onnx/plan.h"

#include <algorithm>
#include <cstring>

#include "onnx/tuning.h"
#include "runtime/exhaustive.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

// Each extent of the placeholder is a number or a size.
bool bind_array(RunState& state, const Tensor& placeholder, const Array& array) {
  if (array.dtype() != placeholder.dtype() || std::ssize(array.shape()) != placeholder.rank()) return false;
  for (int d = 0; d < placeholder.rank(); ++d) {
    const Expr& extent = placeholder.shape()[d];
    const auto known =
        std::ranges::find_if(state.sizes, [&](const auto& entry) { return entry.first.same_as(extent); });
    const std::optional<int64_t> expected = known == state.sizes.end() ? extent.as_int() : known->second;
    if (!expected) state.sizes.emplace_back(extent, array.shape()[d]);
    if (expected && *expected != array.shape()[d]) return false;
  }
  // For other strides the whole model would be compiled again, which takes far longer than a copy.
  state.arrays[placeholder] = array.is_dense() || state.rooms.contains(array) ? array : array.copy();
  return true;
}

bool bind_value(RunState& state, const OnnxValue& value, const Data& data) {
  const auto bind = [&](const Tensor& placeholder, const Array& array) {
    return bind_array(state, placeholder, array);
  };
  return match(
      data, [&](const std::monostate& /*nothing*/) { return value.is_nothing(); },
      [&](const Array& array) { return value.tensor.defined() && bind(value.tensor, array); },
      [&](const std::vector<Array>& arrays) {
        return value.sequence && std::ranges::equal(*value.sequence, arrays, bind);
      });
}

// One with at least `length` along the axis, which starts with the array. Doubling keeps all the copies together short.
Array room_for(const Array& array, int64_t axis, int64_t length, const Rooms& rooms) {
  if (const auto found = rooms.find(array); found != rooms.end() && found->second.shape()[axis] >= length) {
    return found->second;
  }
  constexpr int64_t least_length = 256;
  std::vector<int64_t> shape = array.shape();
  shape[axis] = std::max(2 * length, least_length);
  const Array room(shape, array.dtype(), Location());
  if (array.size() == 0) return room;
  const Array dense = array.is_dense() ? array : array.copy();
  const int64_t step = room.strides()[axis] * byte_size(array.dtype());
  const int64_t used = array.shape()[axis] * step;
  for (int64_t row = 0; row * used < array.size() * byte_size(array.dtype()); ++row) {
    std::memcpy(static_cast<char*>(room.data()) + (row * shape[axis] * step),
                static_cast<const char*>(dense.data()) + (row * used), used);
  }
  return room;
}

// What lies between the parts of a plan works on the CPU's arrays, so each takes its inputs from there and back.
void run_part_on_gpu(const Part& part, RunState& state) {
  std::vector<Array> arrays;
  for (const Tensor& input : part.inputs) arrays.push_back(state.arrays.at(input).to(Device::cuda, Location()));
  for (const Tensor& carrier : part.carriers) arrays.emplace_back(shape_at(carrier, state.sizes), carrier.dtype());
  const size_t first_output = arrays.size();
  for (const Tensor& output : part.outputs) {
    arrays.emplace_back(shape_at(output, state.sizes), output.dtype(), Device::cuda, Location());
  }
  part.kernel.run(arrays, Location());
  for (size_t k = 0; k < part.outputs.size(); ++k) {
    state.arrays[part.stored[k]] = arrays[first_output + k].to(Device::cpu, Location());
  }
}

void run_part(const Part& part, RunState& state) {
  std::vector<Array> arrays;
  for (const Tensor& input : part.inputs) arrays.push_back(state.arrays.at(input));
  for (const Tensor& carrier : part.carriers) arrays.emplace_back(shape_at(carrier, state.sizes), carrier.dtype());
  auto append = part.appends.begin();
  for (size_t k = 0; k < part.outputs.size(); ++k) {
    const std::vector<int64_t> shape = shape_at(part.outputs[k], state.sizes);
    if (append != part.appends.end() && append->output == k) {
      const auto [input, output, axis] = *append++;
      const Array room = room_for(arrays[input], axis, shape[axis], state.rooms);
      arrays[input] = room.crop(axis, 0, arrays[input].shape()[axis]);
      state.rooms.emplace(arrays.emplace_back(room.crop(axis, 0, shape[axis])), room);
    } else {
      arrays.emplace_back(shape, part.outputs[k].dtype(), Location());
    }
    state.arrays[part.stored[k]] = arrays.back();
  }
  note_run_for_tuning(part, arrays);
  part.kernel.run(arrays, Location());  // A failed check would quote this line beside the model's node.
}

}  // namespace

std::vector<Array> arrays_in(const Data& data) {
  return match(
      data, [](const std::monostate& /*nothing*/) { return std::vector<Array>(); },
      [](const Array& array) { return std::vector{array}; }, [](const std::vector<Array>& arrays) { return arrays; });
}

OnnxValue placeholders_like(const Data& data, const std::function<Tensor(size_t, const Array&)>& placeholder_for) {
  std::vector<Tensor> tensors;
  for (const Array& array : arrays_in(data)) tensors.push_back(placeholder_for(tensors.size(), array));
  if (std::holds_alternative<std::monostate>(data)) return OnnxValue::empty_optional();
  return std::holds_alternative<Array>(data) ? OnnxValue(tensors[0]) : OnnxValue::of_sequence(tensors);
}

bool RunState::bind(const OnnxValues& placeholders, const std::vector<Data>& data) {
  return std::ranges::equal(placeholders, data,
                            [&](const OnnxValue& value, const Data& given) { return bind_value(*this, value, given); });
}

std::vector<Data> RunState::data_of(const OnnxValues& placeholders) const {
  std::vector<Data> all;
  for (const OnnxValue& value : placeholders) {
    std::vector<Array> found;
    for (const Tensor& tensor : value.tensors()) found.push_back(arrays.at(tensor));
    all.emplace_back();
    if (value.sequence) all.back() = found;
    if (value.tensor.defined()) all.back() = found[0];
  }
  return all;
}

bool run_step(const PlanStep& step, RunState& state) {
  return match(
      step,
      [&](const Part& part) {
        part.device == Device::cuda ? run_part_on_gpu(part, state) : run_part(part, state);
        return true;
      },
      [&](const SizeFromData& read) {
        const int64_t value = state.element(read.element).as_int().value_or(-1);
        state.sizes.emplace_back(read.size, value);
        return value >= 0 && value <= max_size_var;
      },
      [&](const PlanGuard& guard) { return guard.holds(state); },
      [&](const HostStep& host) { return host.run(state); });
}

}  // namespace taut::detail
