// A schedule for whole tensors becomes one for any box, by a new stage at each end. The origins and extents are sizes.
//
//   x -> blur -> y    becomes    x.part -> x.view(i) = x.part(i - p) -> blur -> y -> y.box(i) = y(i + o)
//
// All the stages between are computed in the tiles of the last, so bound inference has each compute only what the box
// reads. The definitions are not touched, so the box has the very values that the whole has there.
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <taut/boxes.h>
#include <taut/target.h>

#include <numeric>

#include "graph/boxes/box_set.h"
#include "runtime/array.h"
#include "runtime/scratch.h"
#include "schedule/stage_data.h"
#include "te/tensor/operator.h"

namespace taut {

using namespace detail;

struct detail::BoxKernelData {
  InputBounds bounds;
  std::vector<Tensor> inputs, outputs;
  std::vector<bool> is_whole = {};  // By axis. The kernel computes all of such an axis, whatever the box is.
  // It takes, for each input, the part and its origin; and then the origin of the box and the outputs. An origin is an
  // empty array of shape (0, index) for each axis.
  Kernel kernel = {};
};

namespace {

Tuple new_sizes(const Tensor& tensor, std::string_view role) {
  Tuple sizes;
  for (int d = 0; d < tensor.rank(); ++d) sizes.push_back(size_var(fmt::format("{}.{}{}", tensor.name(), role, d)));
  return sizes;
}

Tuple new_origin(const Tensor& tensor, std::vector<Tensor>& arguments, Location where) {
  Tuple origin = new_sizes(tensor, "origin");
  for (const Expr& index : origin) arguments.push_back(placeholder({0, index}, DType::u8, "origin", where));
  return origin;
}

// A region may be looser than what is needed, so the view gives something for the elements outside the part too.
void read_from_part(Schedule& s, const Tensor& input, const Tensor& part, const Tuple& origin, Location where) {
  std::vector<Tensor> readers;
  bool is_taken_whole = false;
  for (const Tensor& tensor : s.tensors()) {
    StageData& stage = s->stage_of(tensor);
    if (contains(stage.formula.sources(), input)) readers.push_back(tensor);
    is_taken_whole = is_taken_whole || contains(stage.formula.whole_inputs(), input) || stage.storage.engine;
    for (Leaf& leaf : stage.leaves) {
      for (auto& [ahead, line] : leaf.prefetches) ahead.source = ahead.source.same_as(input) ? part : ahead.source;
    }
  }
  if (readers.empty()) return;
  s->add(part);
  StageData& view = s->stage_of(s.cache_read(input, "view", readers, where));
  Tuple indices;
  for (size_t d = 0; d < origin.size(); ++d) {
    indices.push_back(max(min(view.formula.axes[d] - origin[d], part.shape()[d] - 1), 0));
  }
  view.replace_formula({view.formula.axes, Formula::Map{{read(part, indices)}}});
  if (!is_taken_whole) view.computed = {{Placement::Kind::inlined}, where};
}

// The stages that run as a whole, and all that they read.
std::unordered_set<Tensor> stages_left_at_root(const Schedule& s) {
  std::vector<Tensor> whole = s.tensors();
  std::erase_if(whole, [](const Tensor& t) {
    return !t->formula.is_of_recurrence() && (!t->formula.is<Formula::Extern>() || t->formula.takes_windows());
  });
  std::unordered_set<Tensor> stages;
  for (const Tensor& t : producers_first(whole, [&](const Tensor& t) { return s->stage_of(t).formula.sources(); })) {
    stages.insert(s->stage_of(t).tensor());
  }
  return stages;
}

// The new outputs. What was at root goes inside their tiles, where its region has a constant size.
std::vector<Tensor> copy_out_box(Schedule& s, const Tuple& origin, const Tuple& extents,
                                 const std::vector<int64_t>& tile, const Target& target, Location where) {
  const std::vector<Tensor> stages = s.tensors();
  const std::unordered_set<Tensor> left = stages_left_at_root(s);
  const std::vector<Axis> axes = new_axes(origin.size());
  Tuple indices, values;
  std::vector<DType> types;
  for (size_t d = 0; d < origin.size(); ++d) indices.push_back(axes[d] + origin[d]);
  for (const Tensor& output : s->outputs) {
    types.push_back(values.emplace_back(read(output, indices))->type);
    s->stage_of(output).is_output = false;
    s->stage_of(output).storage.streamed.reset();
  }
  const Formula formula{axes, Formula::Map{values}};
  s->outputs = define("box", extents, types, formula, where);
  StageData& data = s->add(s->outputs[0]);
  data.replace_formula(formula);  // It needs no check, since `run` makes sure that the box lies inside.
  data.is_output = true;
  if (axes.empty()) return s->outputs;

  const Stage copy = s[s->outputs[0]];
  std::vector<Axis> outer, inner;
  for (size_t d = 0; d < axes.size(); ++d) {
    std::tie(outer.emplace_back(), inner.emplace_back()) = copy.split(axes[d], tile[d], {}, where);
  }
  const Placement in_tile{Placement::Kind::at, data.definition.get(), outer.back()};
  outer.insert(outer.end(), inner.begin(), inner.end());
  copy.reorder(outer, where).vectorize(copy.split(inner.back(), target.lanes(types[0]), {}, where).second, where);
  for (const Tensor& tensor : stages) {
    StageData& stage = s->stage_of(tensor);
    if (stage.is_input() || left.contains(tensor)) continue;
    if (stage.computed.value.kind == Placement::Kind::root) stage.computed.value = in_tile;
    if (stage.stored && stage.stored->value.kind == Placement::Kind::root) stage.stored->value = in_tile;
    data.attached.insert(stage.definition.get());
  }
  return s->outputs;
}

// Each call gets fresh pages, and small ones would take longer to fault in than most kernels take to fill them.
Array array_to_fill(const std::vector<int64_t>& shape, DType type, Location where) {
  Array array = allocate_array(shape, type, where);
  prefer_huge_pages(array.data(), array->bytes);
  return array;
}

// Only the pages that are written take memory, so parts that lie far apart cost no more than their own sizes.
Array sparse_array(const std::vector<int64_t>& shape, DType type, Location where) {
  const auto bytes = static_cast<size_t>(bytes_of("the parts of an input", shape, type, where));
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) {
    refuse(where, {.cause = fmt::format("the parts of an input span {} bytes, which cannot be addressed", bytes)});
  }
  madvise(data, bytes, MADV_NOHUGEPAGE);
  return wrap_array(data, shape, type, {data, [bytes](void* block) { munmap(block, bytes); }}, where);
}

Box box_of(const TensorWindow& window) {
  Box box{window.origin, window.origin};
  std::ranges::transform(box.end, window.array.shape(), box.end.begin(), std::plus());
  return box;
}

Array part_of(const TensorWindow& window, const Box& box) {
  Array part = window.array;
  for (int64_t d = 0; d < std::ssize(box.begin); ++d) {
    part = part.crop(d, box.begin[d] - window.origin[d], box.end[d] - window.origin[d]);
  }
  return part;
}

void check_windows_cover(const Tensor& input, std::vector<Box> needed, const std::vector<TensorWindow>& windows,
                         Location where) {
  for (const TensorWindow& window : windows) {
    const auto has_rank = [&](const std::vector<int64_t>& list) { return std::ssize(list) == input.rank(); };
    const bool fits = window.array.defined() && window.array.dtype() == input.dtype() && has_rank(window.origin) &&
                      has_rank(window.array.shape()) &&
                      std::ranges::equal(window.origin, whole_box(input).end,
                                         [](int64_t first, int64_t extent) { return 0 <= first && first <= extent; });
    if (!fits) {
      refuse(where, {.cause = fmt::format("a window does not fit {}, which is {}", input.name(), type_text(input)),
                     .hint = "give an array of its type and rank, and an origin inside it"});
    }
    needed = boxes_without(needed, box_of(window));
  }
  if (needed.empty()) return;
  refuse(where, {.cause = fmt::format("the box needs {}{}, which no window holds", input.name(), box_text(needed[0])),
                 .hint = "give windows for all that `needs` lists"});
}

// One dense window that holds all that is needed. It is never empty.
TensorWindow joined(const Tensor& input, const std::vector<Box>& needed, const std::vector<TensorWindow>& windows,
                    Location where) {
  if (needed.empty()) {
    return {allocate_array(std::vector<int64_t>(input.rank(), 1), input.dtype(), where), whole_box(input).begin};
  }
  if (windows.size() == 1 && windows[0].array.is_dense()) return windows[0];
  const Box around = std::accumulate(needed.begin(), needed.end(), needed[0], box_around);
  const auto new_array = needed.size() == 1 ? array_to_fill : sparse_array;
  TensorWindow all{new_array(extents_of(around), input.dtype(), where), around.begin};
  for (const TensorWindow& window : windows) {
    for (const Box& box : needed) {
      const Box common = box_within(box, box_of(window));
      if (!is_empty_box(common)) copy_elements(part_of(window, common), part_of(all, common));
    }
  }
  return all;
}

Box computed_for(const BoxKernelData& kernel, Box box) {
  if (is_empty_box(box)) return box;
  const Box whole = whole_box(kernel.outputs[0]);
  for (size_t d = 0; d < box.begin.size(); ++d) {
    if (kernel.is_whole[d]) std::tie(box.begin[d], box.end[d]) = std::pair(0, whole.end[d]);
  }
  return box;
}

}  // namespace

BoxKernel build_for_boxes(const Schedule& schedule, const std::vector<Tensor>& inputs, const std::vector<int64_t>& tile,
                          const BuildOptions& options, Location where) {
  const std::vector<Tensor>& outputs = schedule->outputs;
  const auto data =
      std::make_shared<BoxKernelData>(BoxKernelData{InputBounds(outputs, inputs, where), inputs, outputs});
  if (!options.in_place.empty()) {
    refuse(where, {.cause = "a box cannot be computed in place", .hint = "leave in_place out"});
  }
  if (options.device != Device::cpu) {
    refuse(where, {.cause = "a kernel for boxes runs on the CPU", .hint = "leave the device out"});
  }
  const std::vector<int64_t> whole = whole_box(outputs[0]).end;
  if (whole.size() != tile.size() || std::ranges::any_of(tile, [](int64_t extent) { return extent < 1; })) {
    refuse(where, {.cause = fmt::format("the tile ({}) does not suit {}", fmt::join(tile, ", "), type_text(outputs[0])),
                   .hint = "give a positive extent for each axis"});
  }
  Schedule s = schedule;
  std::vector<Tensor> arguments;
  for (const Tensor& input : inputs) {
    const Tensor part = placeholder(new_sizes(input, "extent"), input.dtype(), input.name(), where);
    arguments.push_back(part);
    read_from_part(s, input, part, new_origin(input, arguments, where), where);
  }
  Tuple origin = new_origin(outputs[0], arguments, where), extents = new_sizes(outputs[0], "extent");
  // A region that moves, and yet is nearly as long as its axis, gets a clamped origin. That keeps vectors from being
  // contiguous, and costs 15x. So a tile has either all of an axis, and stands still, or at most half.
  std::vector<int64_t> pieces;
  for (size_t d = 0; d < tile.size(); ++d) {
    const bool is_whole = data->is_whole.emplace_back(tile[d] >= whole[d]);
    pieces.push_back(is_whole ? std::max<int64_t>(whole[d], 1) : std::min(tile[d], (whole[d] + 1) / 2));
    if (is_whole) std::tie(origin[d], extents[d]) = std::pair(integer(0), integer(whole[d]));
  }
  const std::vector<Tensor> copies = copy_out_box(s, origin, extents, pieces, find_target(options.cpu, where), where);
  arguments.insert(arguments.end(), copies.begin(), copies.end());
  data->kernel = build(s, arguments, options, where);
  return BoxKernel(data);
}

std::vector<std::vector<Box>> BoxKernel::needs(const Box& box, Location where) const {
  check_box_lies_in(shared()->outputs[0], box, where);
  return shared()->bounds.needs(computed_for(*shared(), box), where);
}

std::vector<Array> BoxKernel::run(const Box& box, const std::vector<std::vector<TensorWindow>>& inputs,
                                  Location where) const {
  const BoxKernelData& self = *shared();
  const std::vector<std::vector<Box>> needed = needs(box, where);
  if (inputs.size() != needed.size()) {
    refuse(where,
           {.cause = fmt::format("the kernel has {} inputs, but got windows for {}", needed.size(), inputs.size()),
            .hint = "give a list of windows for each, which may be empty"});
  }
  std::vector<Array> arrays, results;
  const auto pass_origin = [&](const std::vector<int64_t>& origin) {
    for (const int64_t index : origin) arrays.push_back(allocate_array({0, index}, DType::u8, where));
  };
  for (size_t k = 0; k < inputs.size(); ++k) {
    check_windows_cover(self.inputs[k], needed[k], inputs[k], where);
    const TensorWindow part = joined(self.inputs[k], needed[k], inputs[k], where);
    arrays.push_back(part.array);
    pass_origin(part.origin);
  }
  const Box computed = computed_for(self, box);
  pass_origin(computed.begin);
  for (const Tensor& output : self.outputs) {
    results.push_back(array_to_fill(extents_of(computed), output.dtype(), where));
  }
  if (is_empty_box(box)) return results;
  arrays.insert(arrays.end(), results.begin(), results.end());
  self.kernel.run(arrays, where);
  if (extents_of(computed) == extents_of(box)) return results;
  for (Array& result : results) result = part_of({result, computed.begin}, box).copy(where);
  return results;
}

}  // namespace taut
