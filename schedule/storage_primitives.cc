// The primitives that say where a stage is computed and how it is stored. They only record the request:
// `check_legality` judges it once the schedule is finished, and bound inference acts on it.
#include <taut/schedule.h>

#include "schedule/directive.h"
#include "schedule/fill.h"
#include "te/expr/print.h"
#include "te/expr/typing.h"

namespace taut {

using namespace detail;

namespace {

// For `compute_at` and `store_at`. Records the call, and gives the place.
Directed<Placement> attach(const Stage& handle, Primitive primitive, const Stage& consumer, const Axis& axis,
                           Location where) {
  const std::string consumer_name = consumer.defined() ? consumer.tensor().name() : "(null)";
  const Directive directive(handle, primitive, fmt::format("{}, {}", consumer_name, name_of(axis)), where);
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
  directive.record({StageId{host.number}, directive.id_in(host, axis)});
  return {{Placement::Kind::at, host.definition.get(), axis}, where};
}

}  // namespace

// for j: B(j) = ...;  for i: C(i) = B(i) + B(i + 1)    ->    for i: { for j in i..i + 2: B(j) = ...;  C(i) = ... }
Stage Stage::compute_at(const Stage& consumer, const Axis& axis, Location where) const {
  (*this)->stage_of(tensor_).computed = attach(*this, Primitive::compute_at, consumer, axis, where);
  return *this;
}

Stage Stage::compute_inline(Location where) const {
  const Directive directive(*this, Primitive::compute_inline, "", where);
  directive.require_intermediate();
  directive.stage.computed = {{Placement::Kind::inlined}, where};
  directive.record();
  return *this;
}

Stage Stage::compute_root(Location where) const {
  const Directive directive(*this, Primitive::compute_root, "", where);
  directive.stage.computed = {{Placement::Kind::root}, where};
  directive.record();
  return *this;
}

Stage Stage::store_at(const Stage& consumer, const Axis& axis, Location where) const {
  (*this)->stage_of(tensor_).stored = attach(*this, Primitive::store_at, consumer, axis, where);
  return *this;
}

Stage Stage::store_root(Location where) const {
  const Directive directive(*this, Primitive::store_root, "", where);
  directive.stage.stored = {{Placement::Kind::root}, where};
  directive.record();
  return *this;
}

// 4 x 21 with strides 21, 1    ->    storage_align(axis(0), 16, 0)    ->    strides 32, 1
Stage Stage::storage_align(const Axis& axis, int64_t factor, int64_t offset, Location where) const {
  const Directive directive(*this, Primitive::storage_align, fmt::format("{}, {}, {}", name_of(axis), factor, offset),
                            where);
  directive.require_intermediate();
  const int d = directive.tensor_axis(axis);
  directive.require_positive(factor, "factor");
  if (offset < 0 || offset >= factor) {
    directive.refuse(fmt::format("no stride % {} is {}", factor, offset),
                     fmt::format("use an offset from 0 to {}", factor - 1));
  }
  directive.stage.storage.alignments[d] = {{factor, offset}, where};
  directive.record({directive.id(axis), factor, offset});
  return *this;
}

// 4 x 21 with strides 21, 1    ->    reorder_storage({axis(1), axis(0)})    ->    strides 1, 4
Stage Stage::reorder_storage(const std::vector<Axis>& axes, Location where) const {
  const Directive directive(*this, Primitive::reorder_storage, names_of(axes), where);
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
  directive.record({directive.ids(axes)});
  return *this;
}

// 4 x 21    ->    pad_storage(axis(1), 8, 0)    ->    4 x 24, whose last three columns are 0
Stage Stage::pad_storage(const Axis& axis, int64_t multiple, const Expr& fill, Location where) const {
  const Directive directive(*this, Primitive::pad_storage, fmt::format("{}, {}, {}", name_of(axis), multiple, fill),
                            where);
  directive.require_intermediate();
  const int d = directive.tensor_axis(axis);
  directive.require_positive(multiple, "multiple");
  // A trace names only the stage. So where its results differ in type, the fill takes a type that is none's own.
  const std::vector<DType>& types = tensor_->types;
  const bool is_mixed = std::ranges::count(types, types[0]) < std::ssize(types) && fill.defined();
  const Expr typed =
      is_mixed ? cast(is_float(fill->type) ? DType::f64 : DType::i64, fill) : coerced(fill, types[0], where);
  if (typed->has_effect || !typed->variables.empty() || !find_all({typed}, Op::bitcast).empty()) {
    directive.refuse("the fill is not a constant", "give a number");
  }
  const Expr constant = evaluated_fill(typed);
  directive.stage.storage.paddings[d] = {{multiple, constant}, where};
  directive.record({directive.id(axis), multiple, number_in(constant)});
  return *this;
}

Stage Stage::keep_box(Location where) const {
  const Directive directive(*this, Primitive::keep_box, "", where);
  directive.stage.storage.keep_box = where;
  directive.record();
  return *this;
}

Stage Stage::set_buffer_size(int64_t elements, Location where) const {
  const Directive directive(*this, Primitive::set_buffer_size, fmt::to_string(elements), where);
  directive.require_intermediate();
  if (elements < 0) directive.refuse("the size is negative", "give the most elements that the stage may hold");
  directive.stage.storage.capacity = {elements, where};
  directive.record({elements});
  return *this;
}

Stage Stage::stream_stores(Location where) const {
  const Directive directive(*this, Primitive::stream_stores, "", where);
  StageData& stage = directive.stage;
  if (!stage.formula.is_per_element()) {
    directive.refuse(stage.name() + " is not made by compute", "stream a stage that writes each element once");
  }
  stage.storage.streamed = where;
  directive.record();
  return *this;
}

}  // namespace taut
