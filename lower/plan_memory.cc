// Decides where a unit's buffers live. All its memory is taken once, on entry, so that no loop allocates. Buffers that
// are not live at the same time share a slot.
//
//   f32 B[n], C[n], D[n]                 slots: 4 * n bytes of scratch, twice
//   B = f(A)                             allocate B in slot 0;  B = f(A)
//   C = g(B)                 becomes     allocate C in slot 1;  C = g(B)
//   D = h(C)                             allocate D in slot 0;  D = h(C)
//
// Small buffers of a constant size go on the stack, as far as a budget allows, and the others in the scratch pool.
#include "lower/unit.h"
#include "lower/visit.h"
#include "runtime/array.h"

namespace taut::detail {
namespace {

using enum MemorySlot::Kind;

// A host may call a kernel on a thread with a small stack, so the budgets count a whole chain of calls. Inner units are
// planned first, and have first claim. Buffers that may become registers have more to lose, and may go further.
constexpr int64_t largest_stack_buffer = 16 * 1024;
constexpr int64_t stack_budget = 32 * 1024;
constexpr int64_t stack_budget_with_registers = 48 * 1024;

// The memory that a buffer needs, as a slot of scratch.
MemorySlot need_of(const BufferRef& buffer) {
  const Expr bytes = make(Op::mul, {buffer->elements, integer(byte_size(buffer->type))});
  return {scratch, bytes, std::max(buffer->alignment, cache_line_bytes), buffer};
}

bool holds(const MemorySlot& slot, const MemorySlot& need) {
  const bool is_large_enough =
      slot.bytes.same_as(need.bytes) || slot.bytes.as_int().value_or(-1) >= need.bytes.as_int().value_or(INT64_MAX);
  return is_large_enough && slot.alignment >= need.alignment;
}

class MemoryPlanner {
 public:
  MemoryPlanner(Unit& unit, BestMemory best) : unit_(unit), best_(best) {}

  Stmt planned(const Stmt& stmt) {
    const auto* list = stmt.as<Block>();
    if (!list || list->buffers.empty()) return map_children(stmt, [&](const Stmt& child) { return planned(child); });

    std::vector<std::vector<Lifetime>> beginning(list->statements.size());
    for (const Lifetime& lifetime : lifetimes(*list)) beginning[lifetime.first].push_back(lifetime);
    std::vector<std::vector<size_t>> ending(list->statements.size());
    std::vector<Stmt> statements;
    for (size_t k = 0; k < list->statements.size(); ++k) {
      for (const Lifetime& lifetime : beginning[k]) {
        const size_t slot = take_slot(lifetime.buffer);
        statements.emplace_back(Allocate{lifetime.buffer, slot});
        if (unit_.slots[slot].kind != registers) ending[lifetime.last].push_back(slot);
      }
      statements.push_back(planned(list->statements[k]));
      vacant_.insert(vacant_.end(), ending[k].begin(), ending[k].end());
    }
    return block(std::move(statements), list->buffers);
  }

 private:
  // The best place that can be had, in order.
  size_t take_slot(const BufferRef& buffer) {
    const MemorySlot need = need_of(buffer);
    // Copies of a loop's body declare the same buffer.
    if (const auto known = in_registers_.find(buffer); known != in_registers_.end()) return known->second;
    if (best_ == BestMemory::registers && may_fit_in_registers(*buffer) &&
        take_stack(need, stack_budget_with_registers)) {
      return in_registers_[buffer] = add_slot(need, registers);
    }
    if (const auto reused = take_vacant([&](const MemorySlot& slot) { return holds(slot, need); })) return *reused;
    const bool is_small = need.bytes.as_int().value_or(INT64_MAX) <= largest_stack_buffer;
    if (best_ != BestMemory::scratch && is_small && take_stack(need, stack_budget)) return add_slot(need, stack);
    if (const auto grown = take_vacant([](const MemorySlot& slot) { return slot.kind == scratch; })) {
      MemorySlot& slot = unit_.slots[*grown];
      slot.bytes = make(Op::max, {slot.bytes, need.bytes});
      slot.alignment = std::max(slot.alignment, need.alignment);
      return *grown;
    }
    return add_slot(need, scratch);
  }

  bool take_stack(const MemorySlot& need, int64_t budget) {
    const int64_t padded = (need.bytes->payload + need.alignment - 1) / need.alignment * need.alignment;
    if (unit_.stack_bytes + padded > budget) return false;
    unit_.stack_bytes += padded;
    return true;
  }

  std::optional<size_t> take_vacant(const std::function<bool(const MemorySlot&)>& suits) {
    const auto found = std::ranges::find_if(vacant_, [&](size_t slot) { return suits(unit_.slots[slot]); });
    if (found == vacant_.end()) return std::nullopt;
    const size_t slot = *found;
    vacant_.erase(found);
    return slot;
  }

  size_t add_slot(const MemorySlot& need, MemorySlot::Kind kind) {
    unit_.slots.emplace_back(need).kind = kind;
    return unit_.slots.size() - 1;
  }

  Unit& unit_;
  BestMemory best_;
  std::vector<size_t> vacant_;
  std::unordered_map<BufferRef, size_t> in_registers_;
};

}  // namespace

void plan_memory(Unit& unit, BestMemory best) {
  visit(unit.body, [&](const Stmt& stmt) {
    if (const auto* call = stmt.as<CallUnit>()) unit.stack_bytes = std::max(unit.stack_bytes, call->unit->stack_bytes);
  });
  unit.body = MemoryPlanner(unit, best).planned(unit.body);
}

}  // namespace taut::detail
