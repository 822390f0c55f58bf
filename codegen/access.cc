#include "codegen/access.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "codegen/convert.h"

namespace taut::detail {
namespace {

// One wide load and a shuffle beat a load per lane up to about this stride.
constexpr uint64_t max_shuffled_stride = 4;

// The lanes of a vector access that may be live, with their offsets, where those are constants.
struct Pattern {
  struct Lane {
    int index;
    int64_t offset;
  };
  std::vector<Lane> lanes;

  int64_t lowest() const { return std::ranges::min(lanes, {}, &Lane::offset).offset; }
  // The elements from the lowest offset to the highest, less one.
  uint64_t reach() const { return static_cast<uint64_t>(std::ranges::max(lanes, {}, &Lane::offset).offset) - lowest(); }
  bool is_contiguous() const {
    const uint64_t start = static_cast<uint64_t>(lanes[0].offset) - lanes[0].index;
    return std::ranges::all_of(lanes,
                               [&](Lane lane) { return static_cast<uint64_t>(lane.offset) == start + lane.index; });
  }
};

std::optional<Pattern> pattern_of(const MemoryAccess& access) {
  const auto* offsets = llvm::dyn_cast<llvm::Constant>(access.offsets);
  if (offsets == nullptr) return {};
  const auto* guard = llvm::dyn_cast<llvm::Constant>(access.guard);
  const auto& range = access.private_range;
  Pattern pattern;
  for (unsigned lane = 0; lane < lanes_of(offsets); ++lane) {
    const auto* known = llvm::dyn_cast_or_null<llvm::ConstantInt>(offsets->getAggregateElement(lane));
    if (known == nullptr) return {};
    const int64_t offset = known->getSExtValue();
    if (guard != nullptr && guard->getAggregateElement(lane)->isNullValue()) continue;
    if (range && (offset < range->begin || offset >= range->end)) continue;
    pattern.lanes.push_back({.index = static_cast<int>(lane), .offset = offset});
  }
  return pattern;
}

// An access whose offsets and guard are both vectors. Its values are in memory form.
class VectorAccess {
 public:
  VectorAccess(Builder& b, const MemoryAccess& access)
      : b_(b),
        access_(access),
        pattern_(pattern_of(access)),
        element_(b.memory_type(access.type)),
        alignment_(byte_size(access.type)),
        zeros_(llvm::Constant::getNullValue(shaped_like(access.offsets, element_))) {}

  Value* load() {
    if (!pattern_) return gather();
    const Pattern& pattern = *pattern_;
    if (is_settled(pattern)) return load_all(pattern);
    if (access_.private_range) return b_.choose(access_.guard, load_all(pattern), zeros_);
    if (const std::vector<int> order = masked_order(pattern); !order.empty()) {
      auto* span = llvm::FixedVectorType::get(element_, order.size());
      return pick_lanes(pattern,
                        b_.CreateMaskedLoad(span, address(pattern.lowest()), alignment_, shuffle(access_.guard, order),
                                            llvm::Constant::getNullValue(span)));
    }
    return b_.branch(b_.all(access_.guard), [&] { return load_all(pattern); }, [&] { return gather(); });
  }

  void store(Value* values) {
    if (!pattern_) return scatter(values);
    const Pattern& pattern = *pattern_;
    if (pattern.lanes.empty()) return;
    // A mask beats a store for each lane only where masks have registers of their own.
    if (has_constant_guard() && (access_.private_range || is_dense(pattern) || !b_.has_mask_registers())) {
      return store_all(pattern, values);
    }
    if (access_.private_range && is_dense(pattern)) {
      return store_all(pattern, b_.choose(access_.guard, values, load_all(pattern)));
    }
    if (const std::vector<int> order = masked_order(pattern); !order.empty()) {
      b_.CreateMaskedStore(shuffle(values, order), address(pattern.lowest()), alignment_,
                           shuffle(access_.guard, order));
    } else if (has_constant_guard()) {
      store_all(pattern, values);
    } else {
      b_.when(b_.all(access_.guard), [&] { store_all(pattern, values); }, [&] { scatter(values); });
    }
  }

 private:
  Value* address(int64_t offset) { return b_.CreateConstGEP1_64(element_, access_.base, offset); }
  bool has_constant_guard() const { return llvm::isa<llvm::Constant>(access_.guard); }

  // Whether the pattern's lanes are exactly the live ones.
  bool is_settled(const Pattern& pattern) const { return has_constant_guard() || pattern.lanes.empty(); }

  // For each element from the lowest offset up, the lane that goes there, or else one past the last. Empty if lanes
  // meet, or lie far apart.
  std::vector<int> order_in_memory(const Pattern& pattern) const {
    const int none = static_cast<int>(lanes_of(zeros_));
    if (pattern.reach() >= max_shuffled_stride * none) return {};
    std::vector<int> order(pattern.reach() + 1, none);
    const int64_t lowest = pattern.lowest();
    for (const auto& [index, offset] : pattern.lanes) {
      if (std::exchange(order[offset - lowest], index) != none) return {};
    }
    return order;
  }
  bool is_dense(const Pattern& pattern) const { return order_in_memory(pattern).size() == pattern.lanes.size(); }

  // The same for an instruction with a mask, if the target has one.
  std::vector<int> masked_order(const Pattern& pattern) const {
    if (byte_size(access_.type) < b_.instructions().narrowest_masked_element) return {};
    std::vector<int> order = order_in_memory(pattern);
    // LLVM 19 pads such a mask with a move that it takes for a plain copy, and drops when it spills the mask.
    if (byte_size(access_.type) == 1 && order.size() <= 8) return {};
    if (!order.empty() && !pattern.is_contiguous()) {
      order.resize(std::bit_ceil(order.size()), static_cast<int>(lanes_of(zeros_)));
    }
    return order;
  }

  Value* load_all(const Pattern& pattern) {
    const unsigned lanes = lanes_of(zeros_);
    if (pattern.lanes.empty() || pattern.reach() >= max_shuffled_stride * lanes) {
      Value* values = zeros_;
      for (const auto& [index, offset] : pattern.lanes) {
        values = b_.CreateInsertElement(values, b_.CreateAlignedLoad(element_, address(offset), alignment_), index);
      }
      return values;
    }
    auto* span = llvm::FixedVectorType::get(element_, pattern.reach() + 1);
    return pick_lanes(pattern, b_.CreateAlignedLoad(span, address(pattern.lowest()), alignment_));
  }

  // From the elements that start at the lowest offset.
  Value* pick_lanes(const Pattern& pattern, Value* span) {
    const int64_t lowest = pattern.lowest();
    std::vector<int> picks(lanes_of(zeros_), static_cast<int>(lanes_of(span)));
    for (const auto& [index, offset] : pattern.lanes) picks[index] = static_cast<int>(offset - lowest);
    return shuffle(span, picks);
  }

  void store_all(const Pattern& pattern, Value* values) {
    if (is_dense(pattern)) {
      b_.CreateAlignedStore(shuffle(values, order_in_memory(pattern)), address(pattern.lowest()), alignment_);
      return;
    }
    for (const auto& [index, offset] : pattern.lanes) {
      b_.CreateAlignedStore(b_.CreateExtractElement(values, index), address(offset), alignment_);
    }
  }

  // A pick past the end gives 0.
  Value* shuffle(Value* values, const std::vector<int>& picks) {
    const int lanes = static_cast<int>(lanes_of(values));
    if (llvm::ShuffleVectorInst::isIdentityMask(picks, lanes) && picks[0] == 0) return values;
    return b_.CreateShuffleVector(values, llvm::Constant::getNullValue(values->getType()), picks);
  }

  Value* gather() {
    if (access_.is_indexed && b_.instructions().gather && byte_size(access_.type) >= 4) return gather_by_instruction();
    return has_constant_guard() ? load_each_lane() : gather_in_loop();
  }

  Value* load_each_lane() {
    const auto* guard = llvm::cast<llvm::Constant>(access_.guard);
    Value* values = zeros_;
    for (unsigned lane = 0; lane < lanes_of(zeros_); ++lane) {
      if (guard->getAggregateElement(lane)->isNullValue()) continue;
      Value* place = b_.CreateGEP(element_, access_.base, b_.CreateExtractElement(access_.offsets, lane));
      values = b_.CreateInsertElement(values, b_.CreateAlignedLoad(element_, place, alignment_), lane);
    }
    return values;
  }

  Value* gather_in_loop() {
    Value* spilled = b_.spill(zeros_, 0);
    for_each_live_lane(spilled, [&](Value* in_buffer, Value* in_vector) { copy_element(in_buffer, in_vector); });
    return b_.CreateAlignedLoad(zeros_->getType(), spilled, alignment_);
  }

  // Left to pad the lanes itself, LLVM 19 may give an undefined index the register of the result, which traps.
  Value* gather_by_instruction() {
    const unsigned lanes = lanes_of(zeros_);
    std::vector<int> picks(std::bit_ceil(lanes), static_cast<int>(lanes));
    std::iota(picks.begin(), picks.begin() + lanes, 0);
    Value* zeros = shuffle(zeros_, picks);
    Value* places = b_.CreateGEP(element_, access_.base, shuffle(access_.offsets, picks));
    Value* values = b_.CreateMaskedGather(zeros->getType(), places, alignment_, shuffle(access_.guard, picks), zeros);
    picks.resize(lanes);
    return shuffle(values, picks);
  }

  void scatter(Value* values) {
    if (has_constant_guard()) {
      b_.CreateMaskedScatter(values, b_.CreateGEP(element_, access_.base, access_.offsets), alignment_, access_.guard);
    } else {
      for_each_live_lane(b_.spill(values, 0),
                         [&](Value* in_buffer, Value* in_vector) { copy_element(in_vector, in_buffer); });
    }
  }

  void copy_element(Value* from, Value* to) { b_.CreateStore(b_.CreateLoad(element_, from), to); }

  void for_each_live_lane(Value* spilled, llvm::function_ref<void(Value* in_buffer, Value* in_vector)> body) {
    llvm::Type* i64 = b_.getInt64Ty();
    const bool is_contiguous = pattern_ && pattern_->is_contiguous();
    Value* offsets = is_contiguous ? nullptr : b_.spill(access_.offsets, 1);
    b_.for_each_lane(access_.guard, [&](Value* lane) {
      Value* offset = is_contiguous ? b_.CreateAdd(lane, b_.CreateExtractElement(access_.offsets, uint64_t{0}))
                                    : b_.CreateLoad(i64, b_.lane_address(offsets, i64, lane));
      body(b_.CreateGEP(element_, access_.base, offset), b_.lane_address(spilled, element_, lane));
    });
  }

  Builder& b_;
  MemoryAccess access_;
  std::optional<Pattern> pattern_;
  llvm::Type* element_;
  llvm::Align alignment_;
  llvm::Constant* zeros_;
};

// A guard that all lanes share is a branch, round an access to all of them.
Value* branch_condition(Builder& b, const MemoryAccess& access) {
  return is_vector(access.guard) ? b.getTrue() : access.guard;
}

VectorAccess inside_branch(Builder& b, MemoryAccess access) {
  if (!is_vector(access.guard)) access.guard = b.broadcast(b.getTrue(), lanes_of(access.offsets));
  return {b, access};
}

}  // namespace

Value* emit_load(Builder& b, const MemoryAccess& access) {
  llvm::Type* type = b.memory_type(access.type);
  Value* zero = llvm::Constant::getNullValue(type);
  Value* loaded = nullptr;
  if (access.offsets != nullptr) {
    loaded = b.branch(
        branch_condition(b, access), [&] { return inside_branch(b, access).load(); },
        [&] { return b.broadcast(zero, lanes_of(access.offsets)); });
  } else if (access.avoids_branch) {
    Value* zeros = b.text(std::string(sizeof(int64_t), '\0'));
    // Volatile, or LLVM would search all the code before it for a reason to load from both places.
    loaded = b.CreateAlignedLoad(type, b.CreateSelect(access.guard, access.base, zeros), llvm::Align(1), true);
  } else {
    loaded = b.branch(
        b.any(access.guard),
        [&] { return b.CreateAlignedLoad(type, access.base, llvm::Align(byte_size(access.type))); },
        [&] { return zero; });
    if (is_vector(access.guard)) loaded = b.choose(access.guard, loaded, zero);
  }
  return from_memory(b, loaded, access.type);
}

void emit_store(Builder& b, const MemoryAccess& access, Value* value) {
  value = to_memory(b, value, access.type);
  if (access.offsets == nullptr && !is_vector(value)) {
    b.when(b.any(access.guard), [&] { b.CreateAlignedStore(value, access.base, llvm::Align(byte_size(access.type))); });
    return;
  }
  MemoryAccess spread = access;
  if (access.offsets == nullptr) spread.offsets = b.broadcast(b.getInt64(0), lanes_of(value));
  value = b.broadcast(value, lanes_of(spread.offsets));
  b.when(branch_condition(b, spread), [&] { inside_branch(b, spread).store(value); });
}

}  // namespace taut::detail
