// Gives each realization its buffers, and turns each read of a tensor into a load from one of them. The region says at
// which offset a point lies, and each use of a run says which point an access reads:
//
//   P(8 * o + k + 1),  where P holds 9 elements from 8 * o on,      becomes      P[k + 1]
#include "lower/buffer_map.h"

namespace taut::detail {
namespace {

BufferRef new_stage_buffer(const Realization& realization, const Tensor& tensor, const ScheduleData& schedule) {
  const auto buffer = new_buffer(tensor.name(), tensor.dtype(), realization.region.elements);
  buffer->scope = realization.stage->storage.scope;
  if (const auto scope = schedule.scopes.find(buffer->scope); scope != schedule.scopes.end()) {
    buffer->alignment = scope->second.value.alignment;
  }
  return buffer;
}

}  // namespace

BufferMap::BufferMap(const Plan& plan, const std::unordered_map<Tensor, BufferRef>& given) : views_(plan.views) {
  for (const Realization& realization : plan.realizations) {
    if (realization.stage->computed_into) continue;
    const auto& definition = realization.stage->definition;
    std::vector<BufferRef>& buffers = buffers_[&realization];
    for (int result = 0; result < std::ssize(definition->types); ++result) {
      const Tensor tensor(definition, result);
      const auto found = given.find(tensor);
      buffers.push_back(found != given.end() ? found->second : new_stage_buffer(realization, tensor, plan.schedule));
      if (found == given.end()) owners_[buffers.back()] = &realization;
    }
  }
  for (const Realization& realization : plan.realizations) {
    if (const Definition* states = realization.stage->computed_into) {
      buffers_[&realization] = of(*plan.realized.at(states)[0]);
    }
    for (size_t r = 0; r < realization.region.runs.size(); ++r) {
      const Run& run = realization.region.runs[r];
      std::vector<Expr> coordinates;
      for (const Dim& dim : run.dims) coordinates.push_back(dim.coordinate);
      for (const Run::Use& use : run.uses) {
        const Expr& read = use.access->read;
        const Expr offset = substitute(realization.region.offsets[r], pair_up(coordinates, use.coordinates));
        // A slot's place leaves the index out, and the producer skips a bad one. So its checks must stay here.
        const std::vector<Expr> checks =
            realization.region.is_box ? std::vector<Expr>() : find_all(indices_of(read), Op::check);
        loads_[use.access] =
            element(realization, static_cast<int>(read->payload), offset, guard_of(read) && conjunction(checks));
      }
    }
  }
}

// The results of a tuple share one region, whose view has variables that stand for each result's own strides.
Expr BufferMap::for_result(const Realization& realization, int result, const Expr& e) const {
  const Definition& definition = *realization.stage->definition;
  if (definition.types.size() == 1 || !views_.contains(&definition)) return e;
  const ArgumentView& view = views_.at(&definition);
  const Buffer& buffer = *of(realization)[result];
  ExprMap own = pair_up(view.strides, strides_in(buffer, definition.shape));
  own[view.origin] = buffer.origin;
  return substitute(e, std::move(own));
}

Expr BufferMap::element(const Realization& realization, int result, const Expr& offset, const Expr& guard) const {
  return load(of(realization)[result], for_result(realization, result, offset), guard);
}

StridedWindow BufferMap::whole(const Realization& realization, int result) const {
  const Definition& definition = *realization.stage->definition;
  StridedWindow window = dense_window(of(realization)[result], definition.shape);
  window.offset = realization.region.ring_offset;  // The next value of a state is in one of its copies.
  if (!views_.contains(&definition)) return window;
  const ArgumentView& view = views_.at(&definition);
  window.offset = for_result(realization, result, view.origin);
  for (size_t d = 0; d < view.strides.size(); ++d) window.strides[d] = for_result(realization, result, view.strides[d]);
  return window;
}

std::vector<BufferRef> BufferMap::own_buffers(const Realization& realization) const {
  std::vector<BufferRef> own = of(realization);
  std::erase_if(own, [&](const BufferRef& buffer) { return owner(buffer) != &realization; });
  return own;
}

const Realization* BufferMap::owner(const BufferRef& buffer) const {
  const auto found = owners_.find(buffer);
  return found == owners_.end() ? nullptr : found->second;
}

std::vector<Expr> BufferMap::to_loads(const Nest& nest, const Expr& within, const std::vector<Expr>& exprs) const {
  ExprMap loads;
  for (const Access& access : nest.accesses) {
    if (access.within.same_as(within)) loads.emplace(access.read, loads_.at(&access));
  }
  // A load's guard and offset may hold reads in their turn.
  return Rewriter{.rule = [&](const Expr& original,
                              const Expr& rebuilt) { return original->op == Op::read ? loads.at(original) : rebuilt; },
                  .skip = [](const Expr& e) { return !e->has_data; },
                  .repeat = true}(exprs);
}

}  // namespace taut::detail
