// The primitives that say where a stage is computed and how it is stored.
#include <taut/schedule.h>

#include "schedule/directive.h"
#include "te/expr/print.h"
#include "te/expr/typing.h"

namespace taut {

using namespace detail;

namespace {

Directed<Placement> placement_at(const Stage& handle, std::string_view call, const Stage& consumer, const Axis& axis,
                                 Location where) {
  const std::string consumer_name = consumer.defined() ? consumer.tensor().name() : "(null)";
  const Directive directive(handle, fmt::format("{}({}, {})", call, consumer_name, name_of(axis)), where);
  directive.require_intermediate();
  if (!consumer.defined() || consumer.shared() != handle.shared()) {
    directive.refuse("that is not a stage of the same schedule", "take both stages from one Schedule");
  }
  StageData& host = directive.schedule.stage_of(consumer.tensor());
  if (&host == &directive.stage) {
    directive.refuse("a stage cannot be inside itself", "name a loop of a stage that reads it");
  }
  directive.loop_of(host, axis);
  host.attached.insert(directive.stage.definition.get());
  return {{Placement::Kind::at, host.definition.get(), axis}, where};
}

Stage place(const Stage& handle, const Directed<Placement>& placement) {
  StageData& stage = handle->stage_of(handle.tensor());
  stage.computed = placement;
  stage.is_placed = true;
  return handle;
}

}  // namespace

Stage Stage::compute_at(const Stage& consumer, const Axis& axis, Location where) const {
  return place(*this, placement_at(*this, "compute_at", consumer, axis, where));
}

Stage Stage::compute_inline(Location where) const {
  const Directive directive(*this, "compute_inline()", where);
  directive.require_intermediate();
  return place(*this, {{Placement::Kind::inlined}, where});
}

Stage Stage::compute_root(Location where) const { return place(*this, {{}, where}); }

Stage Stage::store_at(const Stage& consumer, const Axis& axis, Location where) const {
  (*this)->stage_of(tensor_).stored = placement_at(*this, "store_at", consumer, axis, where);
  return *this;
}

Stage Stage::store_root(Location where) const {
  (*this)->stage_of(tensor_).stored = {{}, where};
  return *this;
}

Stage Stage::storage_align(const Axis& axis, int64_t factor, int64_t offset, Location where) const {
  const Directive directive(*this, fmt::format("storage_align({}, {}, {})", name_of(axis), factor, offset), where);
  directive.require_intermediate();
  const int d = directive.tensor_axis(axis);
  directive.require_positive(factor, "factor");
  if (offset < 0 || offset >= factor) {
    directive.refuse(fmt::format("no stride % {} is {}", factor, offset),
                     fmt::format("use an offset from 0 to {}", factor - 1));
  }
  directive.stage.storage.alignments[d] = {{factor, offset}, where};
  return *this;
}

Stage Stage::reorder_storage(const std::vector<Axis>& axes, Location where) const {
  const Directive directive(*this, fmt::format("reorder_storage({})", names_of(axes)), where);
  directive.require_intermediate();
  std::vector<int> named;
  for (const Axis& axis : axes) named.push_back(directive.tensor_axis(axis));
  directive.require_distinct(axes);
  std::vector<int> order = directive.stage.storage_order();
  auto next = named.begin();
  for (int& d : order) {
    if (std::ranges::find(named, d) != named.end()) d = *next++;
  }
  directive.stage.storage.order = {order, where};
  return *this;
}

Stage Stage::pad_storage(const Axis& axis, int64_t multiple, const Expr& fill, Location where) const {
  const Directive directive(*this, fmt::format("pad_storage({}, {}, {})", name_of(axis), multiple, fill), where);
  directive.require_intermediate();
  const int d = directive.tensor_axis(axis);
  directive.require_positive(multiple, "multiple");
  const Expr value = coerced(fill, tensor_.dtype(), where);
  if (value->has_effect || !value->variables.empty()) directive.refuse("the fill is not a constant", "give a number");
  directive.stage.storage.paddings[d] = {{multiple, value}, where};
  return *this;
}

Stage Stage::keep_box(Location where) const {
  (*this)->stage_of(tensor_).storage.keep_box = where;
  return *this;
}

Stage Stage::set_buffer_size(int64_t elements, Location where) const {
  const Directive directive(*this, fmt::format("set_buffer_size({})", elements), where);
  directive.require_intermediate();
  if (elements < 0) directive.refuse("the size is negative", "give the most elements that the stage may hold");
  directive.stage.storage.capacity = {elements, where};
  return *this;
}

Stage Stage::stream_stores(Location where) const {
  const Directive directive(*this, "stream_stores()", where);
  StageData& stage = directive.stage;
  if (!stage.formula.is_per_element()) {
    directive.refuse(stage.name() + " is not made by compute", "stream a stage that writes each element once");
  }
  stage.storage.streamed = where;
  return *this;
}

}  // namespace taut
