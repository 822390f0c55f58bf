// Bound inference with numbers, from the outputs back to the inputs. With b(i) = a(i - 1) + a(i + 1), c(i) = b(2 * i):
//
//   c[10:20]    needs    b[20:39]    needs    a[19:40]
#include <fmt/format.h>
#include <taut/boxes.h>

#include <ranges>

#include "graph/boxes/box_set.h"
#include "graph/boxes/stage_reads.h"
#include "graph/cut.h"
#include "runtime/run_compiler.h"
#include "te/expr/print.h"

namespace taut {

using namespace detail;

struct detail::InputBoundsData {
  std::vector<Tensor> outputs, inputs;
  std::vector<StageReads> stages = {};  // Producers first.
};

namespace {

void check_can_be_cut_in_boxes(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs, Location where) {
  for (const Tensor& input : inputs) {
    if (!input.defined()) refuse(where, {.cause = "an input is null", .hint = "assign to it first"});
    if (!input->formula.is<Formula::Placeholder>()) {
      refuse(where, {.cause = input.name() + " is not a placeholder", .hint = "list only the inputs"});
    }
  }
  std::vector<Tensor> all = outputs;
  all.insert(all.end(), inputs.begin(), inputs.end());
  const KernelNeeds needs = needs_of(all);
  if (!needs.sizes.empty()) {
    refuse(where, {.cause = fmt::format("the size {} is symbolic, so no box is known to lie inside", needs.sizes[0]),
                   .hint = "define the tensors with the extents of the whole arrays"});
  }
  for (const Tensor& input : needs.placeholders) {
    if (std::ranges::count_if(inputs, [&](const Tensor& listed) { return listed.same_as(input); }) == 1) continue;
    refuse(where, {.cause = fmt::format("the input {} is not listed once", input.name()),
                   .hint = "list every placeholder that the outputs read"});
  }
  for (const Tensor& output : outputs) {
    if (same(output.shape(), outputs[0].shape())) continue;
    refuse(where, {.cause = fmt::format("{} has the shape {}, and {} has {}", outputs[0].name(),
                                        shape_text(outputs[0].shape()), output.name(), shape_text(output.shape())),
                   .hint = "take outputs of different shapes one by one"});
  }
}

}  // namespace

InputBounds::InputBounds(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs, Location where)
    : Handle(run_compiler(where, [&] {
        const std::vector<Tensor> stages = Schedule(outputs, where).tensors();
        check_can_be_cut_in_boxes(outputs, inputs, where);
        return std::make_shared<InputBoundsData>(InputBoundsData{outputs, inputs, {stages.begin(), stages.end()}});
      })) {}

std::vector<std::vector<Box>> InputBounds::needs(const Box& box, Location where) const {
  const InputBoundsData& bounds = *shared();
  check_box_lies_in(bounds.outputs[0], box, where);
  return run_compiler(where, [&] {
    std::unordered_map<const Definition*, std::vector<Box>> needed;
    const auto boxes_of = [&](const Tensor& tensor) -> auto& { return needed[tensor.shared().get()]; };
    for (const Tensor& output : bounds.outputs) add_box(boxes_of(output), box);
    for (const StageReads& reader : std::views::reverse(bounds.stages)) {
      for (const Box& part : boxes_of(reader.stage)) {
        const std::vector<ValueRange> domain = reader.domain_of(part);
        for (const GuardedRead& read : reader.reads) reader.add_reached(read, domain, boxes_of(read.source));
        for (const Tensor& source : reader.whole_inputs) add_box(boxes_of(source), whole_box(source));
      }
    }
    std::vector<std::vector<Box>> by_input;
    for (const Tensor& input : bounds.inputs) by_input.push_back(boxes_of(input));
    return by_input;
  });
}

}  // namespace taut
