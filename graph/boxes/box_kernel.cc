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
  std::vector<int64_t> piece = {};  // The largest box that one call of the kernel computes.
  // It takes, for each input, the part and its origin; and then the origin of the box and the outputs. An origin is an
  // empty array of shape (0, index) for each axis.
  Kernel kernel = {};
};

namespace {

Tuple new_sizes(const Tensor& tensor, std::string_view role, const std::vector<int64_t>& most) {
  Tuple sizes;
  for (int d = 0; d < tensor.rank(); ++d) {
    sizes.push_back(new_size(fmt::format("{}.{}{}", tensor.name(), role, d), most[d]));
  }
  return sizes;
}

// The prover drops the clamps that an origin inside the tensor cannot need.
Tuple new_origin(const Tensor& tensor, std::vector<Tensor>& arguments, Location where) {
  std::vector<int64_t> last = whole_box(tensor).end;
  for (int64_t& index : last) index = std::max<int64_t>(index - 1, 0);
  Tuple origin = new_sizes(tensor, "origin", last);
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

// One dense window that holds all that is needed. It is never empty. `room` is used again where it fits.
TensorWindow joined(const Tensor& input, const std::vector<Box>& needed, const std::vector<TensorWindow>& windows,
                    Array& room, Location where) {
  if (needed.empty()) {
    return {allocate_array(std::vector<int64_t>(input.rank(), 1), input.dtype(), where), whole_box(input).begin};
  }
  const Box around = std::accumulate(needed.begin(), needed.end(), needed[0], box_around);
  for (const TensorWindow& window : windows) {
    if (window.array.is_dense() && boxes_without({around}, box_of(window)).empty()) return window;
  }
  const auto new_array = needed.size() == 1 ? array_to_fill : sparse_array;
  if (!room.defined() || room.shape() != extents_of(around)) room = new_array(extents_of(around), input.dtype(), where);
  TensorWindow all{room, around.begin};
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

// Computes one piece of the results. Each input has a room, in which its windows are joined.
void fill(const BoxKernelData& self, const Box& piece, const std::vector<std::vector<TensorWindow>>& inputs,
          const std::vector<TensorWindow>& results, std::vector<Array>& rooms, Location where) {
  std::vector<Array> arrays;
  const auto pass_origin = [&](const std::vector<int64_t>& origin) {
    for (const int64_t index : origin) arrays.push_back(allocate_array({0, index}, DType::u8, where));
  };
  const std::vector<std::vector<Box>> needed = self.bounds.needs(piece, where);
  for (size_t k = 0; k < inputs.size(); ++k) {
    const TensorWindow part = joined(self.inputs[k], needed[k], inputs[k], rooms[k], where);
    arrays.push_back(part.array);
    pass_origin(part.origin);
  }
  pass_origin(piece.begin);
  const size_t first_output = arrays.size();
  const bool lands_in_place = part_of(results[0], piece).is_dense();
  for (const TensorWindow& result : results) {
    arrays.push_back(lands_in_place ? part_of(result, piece)
                                    : allocate_array(extents_of(piece), result.array.dtype(), where));
  }
  self.kernel.run(arrays, where);
  if (lands_in_place) return;
  for (size_t k = 0; k < results.size(); ++k) copy_elements(arrays[first_output + k], part_of(results[k], piece));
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
    const Tensor part = placeholder(new_sizes(input, "extent", std::vector(input.rank(), max_size_var)), input.dtype(),
                                    input.name(), where);
    arguments.push_back(part);
    read_from_part(s, input, part, new_origin(input, arguments, where), where);
  }
  // A region that moves, and yet is nearly as long as its axis, gets a clamped origin. That keeps vectors from being
  // contiguous, and costs 15x. So a tile has either all of an axis, and stands still, or at most half.
  std::vector<int64_t> factors;
  for (size_t d = 0; d < tile.size(); ++d) {
    const bool is_whole = data->is_whole.emplace_back(tile[d] >= whole[d]);
    factors.push_back(is_whole ? std::max<int64_t>(whole[d], 1) : std::min(tile[d], (whole[d] + 1) / 2));
  }
  // A kernel for one tile has the plainer indices. But each call of it would run the stages at root again.
  data->piece = stages_left_at_root(s).empty() ? factors : whole;
  Tuple origin = new_origin(outputs[0], arguments, where), extents = new_sizes(outputs[0], "extent", data->piece);
  for (size_t d = 0; d < tile.size(); ++d) {
    if (data->is_whole[d]) std::tie(origin[d], extents[d]) = std::pair(integer(0), integer(whole[d]));
  }
  const std::vector<Tensor> copies = copy_out_box(s, origin, extents, factors, find_target(options.cpu, where), where);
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
  for (size_t k = 0; k < inputs.size(); ++k) check_windows_cover(self.inputs[k], needed[k], inputs[k], where);
  const Box computed = computed_for(self, box);
  std::vector<TensorWindow> results;
  for (const Tensor& output : self.outputs) {
    results.push_back({array_to_fill(extents_of(computed), output.dtype(), where), computed.begin});
  }
  std::vector<Array> rooms(inputs.size());
  for_each_piece(computed, self.piece, [&](const Box& piece) { fill(self, piece, inputs, results, rooms, where); });
  const bool is_cropped = extents_of(computed) != extents_of(box);
  std::vector<Array> arrays;
  for (const TensorWindow& result : results) {
    arrays.push_back(is_cropped ? part_of(result, box).copy(where) : result.array);
  }
  return arrays;
}

}  // namespace taut
