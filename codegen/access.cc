// Chooses the instructions for a vector access, from what is known of its offsets and its guard. For four lanes:
//
//   offsets        guard       becomes
//   0, 1, 2, 3     constant    one load
//   0, 2, 4, 6     constant    one load of seven elements, and a shuffle
//   0, 9, 18, 27   constant    a load for each lane
//   constants      a mask      a masked load if the target has one, and otherwise a test whether all lanes are live,
//                              with the code above for that case and a loop over the live lanes for the other
//   from data      any         a gather instruction if the target has a fast one, and otherwise a load for each lane
//
// Stores go likewise, except that they never write the gaps between their lanes.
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

// With more lanes than this, a loop over the live ones is quicker than a load for each, and far less code.
constexpr unsigned most_lanes_loaded_in_vain = 16;

// The lanes of a vector access that may be live, with their offsets, where those are constants.
struct KnownOffsets {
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

std::optional<KnownOffsets> known_offsets_of(const MemoryAccess& access) {
  const auto* offsets = llvm::dyn_cast<llvm::Constant>(access.offsets);
  if (offsets == nullptr) return {};
  const auto* guard = llvm::dyn_cast<llvm::Constant>(access.guard);
  const auto& range = access.private_range;
  KnownOffsets known;
  for (unsigned lane = 0; lane < lanes_of(offsets); ++lane) {
    const auto* number = llvm::dyn_cast_or_null<llvm::ConstantInt>(offsets->getAggregateElement(lane));
    if (number == nullptr) return {};
    const int64_t offset = number->getSExtValue();
    if (guard != nullptr && guard->getAggregateElement(lane)->isNullValue()) continue;
    if (range && (offset < range->begin || offset >= range->end)) continue;
    known.lanes.push_back({.index = static_cast<int>(lane), .offset = offset});
  }
  return known;
}

// An access whose offsets and guard are both vectors. Its values are in memory form.
class VectorAccess {
 public:
  VectorAccess(Builder& b, const MemoryAccess& access)
      : b_(b),
        access_(access),
        known_(known_offsets_of(access)),
        element_(b.memory_type(access.type)),
        alignment_(byte_size(access.type)),
        zeros_(llvm::Constant::getNullValue(shaped_like(access.offsets, element_))) {}

  Value* load() {
    if (!known_) return gather();
    const KnownOffsets& known = *known_;
    if (are_exactly_the_live_lanes(known)) return load_all(known);
    if (access_.private_range) return b_.choose(access_.guard, load_all(known), zeros_);
    if (const std::vector<int> order = masked_order(known); !order.empty()) {
      auto* span = llvm::FixedVectorType::get(element_, order.size());
      return pick_lanes(known, b_.CreateMaskedLoad(span, address(known.lowest()), alignment_,
                                                   shuffle(access_.guard, order), llvm::Constant::getNullValue(span)));
    }
    return b_.branch(b_.all(access_.guard), [&] { return load_all(known); }, [&] { return gather(); });
  }

  void store(Value* values) {
    if (!known_) return scatter(values);
    const KnownOffsets& known = *known_;
    if (known.lanes.empty()) return;
    // Where the lanes leave gaps, one masked store beats a store for each only if masks have registers of their own.
    const bool gains_from_a_mask = !access_.private_range && !is_dense(known) && b_.has_mask_registers();
    if (has_constant_guard() && !gains_from_a_mask) return store_all(known, values);
    if (access_.private_range && is_dense(known)) {  // The lanes that are off get their old values again.
      return store_all(known, b_.choose(access_.guard, values, load_all(known)));
    }
    if (const std::vector<int> order = masked_order(known); !order.empty()) {
      b_.CreateMaskedStore(shuffle(values, order), address(known.lowest()), alignment_, shuffle(access_.guard, order));
    } else if (has_constant_guard()) {
      store_all(known, values);
    } else {
      b_.when(b_.all(access_.guard), [&] { store_all(known, values); }, [&] { scatter(values); });
    }
  }

 private:
  Value* address(int64_t offset) { return b_.CreateConstGEP1_64(element_, access_.base, offset); }
  bool has_constant_guard() const { return llvm::isa<llvm::Constant>(access_.guard); }

  // Otherwise the guard switches some of them off when the kernel runs.
  bool are_exactly_the_live_lanes(const KnownOffsets& known) const {
    return has_constant_guard() || known.lanes.empty();
  }

  // For each element from the lowest offset up, the lane that goes there, or else one past the last: the offsets
  // (3, 2, 0) give (2, 3, 1, 0). Empty if two lanes have the same offset, or the lanes lie far apart.
  std::vector<int> order_in_memory(const KnownOffsets& known) const {
    const int none = static_cast<int>(lanes_of(zeros_));
    if (known.reach() >= max_shuffled_stride * none) return {};
    std::vector<int> order(known.reach() + 1, none);
    const int64_t lowest = known.lowest();
    for (const auto& [index, offset] : known.lanes) {
      if (std::exchange(order[offset - lowest], index) != none) return {};
    }
    return order;
  }
  bool is_dense(const KnownOffsets& known) const { return order_in_memory(known).size() == known.lanes.size(); }

  // order_in_memory for an instruction with a mask. Empty if the target has none that will do.
  std::vector<int> masked_order(const KnownOffsets& known) const {
    if (byte_size(access_.type) < b_.instructions().narrowest_masked_element) return {};
    std::vector<int> order = order_in_memory(known);
    // LLVM 19 pads such a mask with a move that it takes for a plain copy, and drops when it spills the mask.
    if (byte_size(access_.type) == 1 && order.size() <= 8) return {};
    if (!order.empty() && !known.is_contiguous()) {
      order.resize(std::bit_ceil(order.size()), static_cast<int>(lanes_of(zeros_)));
    }
    return order;
  }

  // Reads every known lane, whatever the guard says.
  Value* load_all(const KnownOffsets& known) {
    const unsigned lanes = lanes_of(zeros_);
    if (known.lanes.empty() || known.reach() >= max_shuffled_stride * lanes) {
      Value* values = zeros_;
      for (const auto& [index, offset] : known.lanes) {
        values = b_.CreateInsertElement(values, b_.CreateAlignedLoad(element_, address(offset), alignment_), index);
      }
      return values;
    }
    auto* span = llvm::FixedVectorType::get(element_, known.reach() + 1);
    return pick_lanes(known, b_.CreateAlignedLoad(span, address(known.lowest()), alignment_));
  }

  // Gives each lane its element of `span`, which starts at the lowest offset.
  Value* pick_lanes(const KnownOffsets& known, Value* span) {
    const int64_t lowest = known.lowest();
    std::vector<int> picks(lanes_of(zeros_), static_cast<int>(lanes_of(span)));
    for (const auto& [index, offset] : known.lanes) picks[index] = static_cast<int>(offset - lowest);
    return shuffle(span, picks);
  }

  // Writes every known lane, whatever the guard says.
  void store_all(const KnownOffsets& known, Value* values) {
    if (is_dense(known)) {
      b_.CreateAlignedStore(shuffle(values, order_in_memory(known)), address(known.lowest()), alignment_);
      return;
    }
    for (const auto& [index, offset] : known.lanes) {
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
    if (has_constant_guard()) return load_each_lane(access_);
    return access_.is_indexed && lanes_of(zeros_) <= most_lanes_loaded_in_vain ? gather_without_loop()
                                                                               : gather_in_loop();
  }

  // How many lanes are live is hard to predict where data decides. So the others load the first live one's element.
  Value* gather_without_loop() {
    const auto from_all_lanes = [&] {
      const unsigned lanes = lanes_of(zeros_);
      auto* widening = llvm::dyn_cast<llvm::CastInst>(access_.offsets);
      const bool is_widened = llvm::isa<llvm::SExtInst, llvm::ZExtInst>(access_.offsets);
      Value* offsets = is_widened ? widening->getOperand(0) : access_.offsets;
      Value* first = b_.CreateExtractElement(offsets, b_.lowest_set_bit(b_.lane_bits(access_.guard)));
      offsets = b_.choose(access_.guard, offsets, b_.broadcast(first, lanes));
      MemoryAccess all = access_;
      all.offsets = is_widened ? b_.CreateCast(widening->getOpcode(), offsets, access_.offsets->getType()) : offsets;
      all.guard = b_.broadcast(b_.getTrue(), lanes);
      return b_.choose(access_.guard, load_each_lane(all), zeros_);
    };
    return b_.branch(b_.any(access_.guard), from_all_lanes, [&] { return zeros_; });
  }

  Value* load_each_lane(const MemoryAccess& access) {
    const auto* guard = llvm::cast<llvm::Constant>(access.guard);
    const Values places = lane_addresses(b_, access);
    Value* values = zeros_;
    for (unsigned lane = 0; lane < lanes_of(zeros_); ++lane) {
      if (guard->getAggregateElement(lane)->isNullValue()) continue;
      values = b_.CreateInsertElement(values, b_.CreateAlignedLoad(element_, places[lane], alignment_), lane);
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
    const bool is_contiguous = known_ && known_->is_contiguous();
    Value* offsets = is_contiguous ? nullptr : b_.spill(access_.offsets, 1);
    b_.for_each_lane(access_.guard, [&](Value* lane) {
      Value* offset = is_contiguous ? b_.CreateAdd(lane, b_.CreateExtractElement(access_.offsets, uint64_t{0}))
                                    : b_.CreateLoad(i64, b_.lane_address(offsets, i64, lane));
      body(b_.CreateGEP(element_, access_.base, offset), b_.lane_address(spilled, element_, lane));
    });
  }

  Builder& b_;
  MemoryAccess access_;
  std::optional<KnownOffsets> known_;
  llvm::Type* element_;
  llvm::Align alignment_;
  llvm::Constant* zeros_;
};

// A guard that all lanes share becomes a branch around an access to all of them. A mask needs no branch.
Value* branch_condition(Builder& b, const MemoryAccess& access) {
  return is_vector(access.guard) ? b.getTrue() : access.guard;
}

VectorAccess inside_branch(Builder& b, MemoryAccess access) {
  if (!is_vector(access.guard)) access.guard = b.broadcast(b.getTrue(), lanes_of(access.offsets));
  return {b, access};
}

}  // namespace

// The offsets leave their vector at the width that they were computed in. Taking several at once, as the halves of a
// wider lane, would be quicker, but LLVM 19 then drops the mask that parts them.
Values lane_addresses(Builder& b, const MemoryAccess& access) {
  Value* narrow = access.offsets;
  bool is_signed = true;
  while (llvm::isa<llvm::ZExtInst>(narrow) || (is_signed && llvm::isa<llvm::SExtInst>(narrow))) {
    is_signed = llvm::isa<llvm::SExtInst>(narrow);
    narrow = llvm::cast<llvm::CastInst>(narrow)->getOperand(0);
  }
  // To load an offset again is quicker than to extract it. A statement stores nothing before it has all its values.
  const auto offset_in = [&](unsigned lane) -> Value* {
    auto* loaded = llvm::dyn_cast<llvm::LoadInst>(narrow);
    if (loaded == nullptr) return b.CreateExtractElement(narrow, lane);
    llvm::Type* type = narrow->getType()->getScalarType();
    return b.CreateAlignedLoad(type, b.CreateConstGEP1_64(type, loaded->getPointerOperand(), lane), llvm::Align(1));
  };
  Values places;
  for (unsigned lane = 0; lane < lanes_of(narrow); ++lane) {
    Value* offset = b.CreateIntCast(offset_in(lane), b.getInt64Ty(), is_signed);
    places.push_back(b.CreateGEP(b.memory_type(access.type), access.base, offset));
  }
  return places;
}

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
