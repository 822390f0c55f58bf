// A dot product instruction wants the factors of a group side by side in each 32-bit lane. Where they lie so in memory,
// one load gives them all, and where all lanes share them, one load and a broadcast. With `l` for the lane:
//
//   t + a[k] * b[2*l] + a[k + 1] * b[2*l + 1]      becomes      dot(t, repeat(a[k..k + 2]), b[0..2*lanes])
//
// Arithmetic that is the same for each member of a group, such as taking out a nibble, is done once on the whole of
// it. Anything else is computed member by member, and interleaved.
#include "codegen/dot_products.h"

#include <llvm/Analysis/VectorUtils.h>

#include <ranges>
#include <span>
#include <unordered_set>

#include "codegen/arithmetic.h"
#include "codegen/convert.h"
#include "codegen/dot_instructions.h"
#include "lower/bundles.h"

namespace taut::detail {
namespace {

// How many operations deep the members of a group are compared.
constexpr int deepest_unpacking = 8;

bool is_integer_arithmetic(const Expr& e) {
  const auto is_whole = [](const Expr& operand) { return is_integer(operand->type); };
  return e->has_data && !is_effect(e->op) && is_whole(e) && std::ranges::all_of(e->operands, is_whole);
}

// Whether they differ only in where they read their buffers.
bool are_alike(const Expr& a, const Expr& b, int depth = deepest_unpacking) {
  if (a.same_as(b)) return true;
  if (a->op != b->op || a->type != b->type) return false;
  if (a->op == Op::load) return buffer_of(a) == buffer_of(b);
  const auto operands_are_alike = [&](const Expr& x, const Expr& y) { return are_alike(x, y, depth - 1); };
  return depth > 0 && is_integer_arithmetic(a) && std::ranges::equal(a->operands, b->operands, operands_are_alike);
}

// Moves each product up to the first that is like it, and otherwise keeps their order.
void gather_alike(std::vector<NarrowProduct>& products) {
  for (auto first = products.begin(); first != products.end();) {
    first = std::stable_partition(first + 1, products.end(),
                                  [&](const NarrowProduct& other) { return are_alike(first->term, other.term); });
  }
}

// One side of a group of products, as its members and as the range of them all.
struct GroupSide {
  GroupSide(std::span<const NarrowProduct> group, NarrowFactor NarrowProduct::* side) : all(group[0].*side) {
    for (const NarrowProduct& product : group) {
      const auto& [value, range] = product.*side;
      members.push_back(value);
      all.range = hull({all.range.min, all.range.max, range.min, range.max});
    }
  }

  std::vector<Expr> members;
  NarrowFactor all;
};

class DotEmitter {
 public:
  DotEmitter(Builder& b, const Scope& scope, ExpressionEmitter& emit)
      : b_(b), lane_(scope.lane[0]), lanes_(scope.lanes), emit_(emit) {}

  // Does nothing unless the sum has a group of products.
  void define(const Expr& sum) {
    auto [products, others] = products_in(sum);
    gather_alike(products);
    std::vector<std::span<const NarrowProduct>> groups;
    for (std::span<const NarrowProduct> rest = products; !rest.empty();) {
      const size_t size = uses(rest[0].term, lane_) ? size_of_first_group(rest) : 1;
      size == 1 ? others.push_back(rest[0].term) : groups.push_back(rest.first(size));
      rest = rest.subspan(size);
    }
    if (groups.empty()) return;

    Value* total = b_.broadcast(emit_(others.empty() ? zero(sum->type) : others[0]), lanes_);
    for (const Expr& term : others | std::views::drop(1)) {
      Value* value = b_.broadcast(emit_(term), lanes_);
      total = is_float(sum->type) ? b_.CreateFAdd(total, value) : b_.CreateAdd(total, value);
    }
    const bool is_wide = byte_size(sum->type) == 8;
    Value* dots = is_wide ? b_.broadcast(b_.getInt32(0), lanes_) : total;
    for (const std::span<const NarrowProduct> group : groups) {
      dots = emit_dot(b_, dots, packed({group, &NarrowProduct::x}), packed({group, &NarrowProduct::y}));
    }
    emit_.define(sum, is_wide ? b_.CreateAdd(total, b_.CreateSExt(dots, total->getType())) : dots);
  }

 private:
  size_t size_of_first_group(std::span<const NarrowProduct> products) const {
    const Instructions& has = b_.instructions();
    const auto is_byte = [&](auto side) { return GroupSide(products.first(4), side).all.is_byte(); };
    const bool has_four_bytes = products.size() >= 4 && is_byte(&NarrowProduct::x) && is_byte(&NarrowProduct::y);
    if (has_four_bytes && (has.dot_8bit || has.dot_16bit)) return 4;
    return products.size() >= 2 && takes_pairs_of(products[0], has) ? 2 : 1;
  }

  PackedFactors packed(const GroupSide& side) {
    const DType of_a_pair = side.members[0]->type == DType::bf16 ? DType::bf16 : DType::i16;
    const DType type = side.members.size() == 4 ? DType::i8 : of_a_pair;
    return {interleaved(side.members, type, lanes_, deepest_unpacking), side.all.range};
  }

  // A vector with all the members for the first lane, then all for the second, and so on, each cast to `type`.
  Value* interleaved(const std::vector<Expr>& members, DType type, unsigned lanes, int depth) {
    const Expr& first = members[0];
    if (lanes > 1 && !any_uses(members, lane_)) return repeated(interleaved(members, type, 1, depth), lanes);
    if (are_neighbours(members, lanes)) {
      auto* vector = llvm::FixedVectorType::get(b_.memory_type(first->type), members.size() * lanes);
      Value* loaded = b_.CreateAlignedLoad(vector, emit_.access(first).base, llvm::Align(byte_size(first->type)));
      return emit_cast(b_, loaded, first->type, type);
    }
    const auto is_like_first = [&](const Expr& member) { return member->op == first->op && are_alike(member, first); };
    if (depth > 0 && is_integer_arithmetic(first) && std::ranges::all_of(members, is_like_first)) {
      Values operands;
      for (size_t k = 0; k < first->operands.size(); ++k) {
        std::vector<Expr> column;
        for (const Expr& member : members) column.push_back(member->operands[k]);
        operands.push_back(interleaved(column, column[0]->type, lanes, depth - 1));
      }
      return emit_cast(b_, emit_operation(b_, first, operands), first->type, type);
    }
    Values columns;
    for (const Expr& member : members) {
      Value* column = emit_cast(b_, emit_(member), member->type, type);
      columns.push_back(is_vector(column) ? column : b_.CreateVectorSplat(lanes, column));
    }
    return b_.CreateShuffleVector(llvm::concatenateVectors(b_, columns),
                                  llvm::createInterleaveMask(lanes, members.size()));
  }

  // Whether they are loads that lie in memory as `interleaved` wants them.
  bool are_neighbours(const std::vector<Expr>& members, unsigned lanes) const {
    for (int64_t k = 0; const Expr& member : members) {
      if (member->op != Op::load || !is_true(guard_of(member)) || !are_alike(member, members[0])) return false;
      const Sum distance = Sum::of(offset_of(member)) - Sum::of(offset_of(members[0]));
      if (distance.overflowed || !distance.terms.empty() || distance.constant != k++) return false;
    }
    const std::optional<Strided> strided = as_strided(members[0], lane_);
    return lanes == 1 || (strided && strided->stride.as_int() == std::ssize(members));
  }

  // A group goes as one integer, which a single instruction can load and broadcast.
  Value* repeated(Value* group, unsigned lanes) {
    Value* bits = b_.CreateBitCast(group, b_.getIntNTy(group->getType()->getPrimitiveSizeInBits()));
    auto* type = llvm::FixedVectorType::get(group->getType()->getScalarType(), lanes_of(group) * lanes);
    if (bits->getType()->getIntegerBitWidth() <= 64) return b_.CreateBitCast(b_.CreateVectorSplat(lanes, bits), type);
    return llvm::concatenateVectors(b_, Values(lanes, group));
  }

  Builder& b_;
  Expr lane_;
  unsigned lanes_;
  ExpressionEmitter& emit_;
};

}  // namespace

void define_dot_products(Builder& b, const Scope& scope, ExpressionEmitter& emit, const std::vector<Expr>& roots) {
  const std::vector<Expr> nodes = post_order(roots);
  const auto is_sum = [](const Expr& e) {
    return e->has_data && ((e->op == Op::add && is_integer(e->type)) || is_relaxed_step(e));
  };
  if (std::ranges::none_of(nodes, is_sum)) return;
  // Only whole sums are looked at, and not their parts.
  std::unordered_set<Expr> whole(roots.begin(), roots.end());
  for (const Expr& e : nodes) {
    if (!is_sum(e)) whole.insert(e->operands.begin(), e->operands.end());
  }
  for (const Expr& e : nodes) {
    if (is_sum(e) && !e->has_call && whole.contains(e)) DotEmitter(b, scope, emit).define(e);
  }
}

}  // namespace taut::detail
