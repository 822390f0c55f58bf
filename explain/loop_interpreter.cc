#include "explain/loop_interpreter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/refuse.h"

namespace taut::detail {
namespace {

// Leaves the top bits clear, so that adding a position to it cannot overflow.
uint64_t hashed(uint64_t a, uint64_t b) {
  uint64_t bits = (a ^ (a >> 29)) * 0x9e3779b97f4a7c15 + b;
  bits = (bits ^ (bits >> 31)) * 0xd6e8feb86659fd93;
  return (bits ^ (bits >> 32)) >> 8;
}

// Of integers and booleans. Unsigned arithmetic wraps as a kernel's does.
uint64_t operate(Op op, int64_t a, int64_t b, int64_t c) {
  const auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
  // clang-format off
  switch (op) {
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::neg: return -x;
    case Op::div: return b == 0 ? 0 : b == -1 ? -x : floor_div(a, b);
    case Op::mod: return b == 0 || b == -1 ? 0 : x - y * floor_div(a, b);
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::abs: return a < 0 ? -x : x;
    case Op::cast: return x;
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::popcount: return std::popcount(x);  // Its operand is unsigned.
    case Op::shift_left: return y < 64 ? x << y : 0;
    case Op::shift_right: return a >> std::min<uint64_t>(y, 63);
    case Op::eq: return a == b;
    case Op::ne: return a != b;
    case Op::lt: return a < b;
    case Op::le: return a <= b;
    case Op::logical_and: return a != 0 && b != 0;
    case Op::logical_or: return a != 0 || b != 0;
    case Op::logical_not: return a == 0;
    case Op::select: return a != 0 ? b : c;
    case Op::call: return hashed(x, y);
    // Leaves, effects and floats are opaque or constant, and become no instruction.
    case Op::constant: case Op::variable: case Op::reduce: case Op::read: case Op::load: case Op::check:
    case Op::bitcast:
    case Op::fma: case Op::exp: case Op::log: case Op::tanh: case Op::erf: case Op::sigmoid: case Op::sqrt:
    case Op::sin: case Op::cos: case Op::pow: case Op::floor: case Op::ceil: case Op::round: break;
  }
  // clang-format on
  internal_error("explain cannot evaluate " + std::string(op_name(op)));
}

// A run that goes on has passed its checks, and a read is the same under any guard.
Expr without_safeguards(const Expr& root) {
  return rewrite(root, [](const Expr& e) {
    if (e->op == Op::check) return e->operands[1];
    return is_effect(e->op) ? with_guard(e, boolean(true)) : e;
  });
}

// The inner loops in the order to run them, and how many of them choose an element. The rest only repeat it, as the
// loop over rows does for a read of bias(column). They go innermost, where one visit will do.
std::pair<std::vector<size_t>, size_t> loop_order(const LoopInterpreter::Input& input) {
  const std::vector<Loop>& loops = input.context.loops;
  std::vector<Expr> needed = input.indices;
  std::vector<size_t> choosing, repeating;
  for (size_t l = loops.size(); l-- > input.outer;) {
    const bool chooses = input.visits == LoopInterpreter::Visits::every_point || any_uses(needed, loops[l].variable);
    if (chooses) needed.push_back(loops[l].extent);
    (chooses ? choosing : repeating).push_back(l);
  }
  std::vector<size_t> order(choosing.rbegin(), choosing.rend());
  order.insert(order.end(), repeating.rbegin(), repeating.rend());
  return {order, choosing.size()};
}

}  // namespace

LoopInterpreter::LoopInterpreter(const Input& input, const Sizes& sizes)
    : registers_(input.context.loops.size()), levels_(1) {
  const auto compiled = [&](const Expr& e) {
    const Value value = compile(without_safeguards(sizes.fill_in(e)));
    has_opaque_part_ |= value.opaque;
    return value;
  };

  const std::vector<Loop>& loops = input.context.loops;
  for (size_t l = 0; l < input.outer; ++l) values_.emplace(loops[l].variable, Value{static_cast<Register>(l)});
  const auto [order, choosing] = loop_order(input);
  first_repeating_ = choosing + 1;
  for (const size_t l : order) {
    const Value extent = compiled(loops[l].extent);
    values_.emplace(loops[l].variable, Value{static_cast<Register>(l), levels_.size()});
    levels_.push_back({static_cast<Register>(l), extent.opaque ? constant(1).place : extent.place});
  }

  for (const Expr& guard : input.context.guards) {
    for (const Expr& part : conjuncts(without_safeguards(guard))) {
      if (const Value holds = compiled(part); !holds.opaque) levels_[holds.level].guards.push_back(holds.place);
    }
  }

  std::vector<Value> indices;
  for (const Expr& index : input.indices) indices.push_back(compiled(index));
  position_ = compile_position(indices, input.shape);
}

LoopInterpreter::Value LoopInterpreter::compile(const Expr& root) {
  for (const Expr& e : post_order({root})) {
    if (!values_.contains(e)) values_.emplace(e, compile_node(e));
  }
  return values_.at(root);
}

LoopInterpreter::Value LoopInterpreter::compile_node(const Expr& e) {
  std::vector<Value> operands;
  for (const Expr& operand : e->operands) operands.push_back(values_.at(operand));
  const bool is_plain = !e->has_data && e->op != Op::variable && !is_float(e->type) && e->type != DType::u64 &&
                        std::ranges::none_of(operands, &Value::opaque);
  if (is_plain && operands.empty()) return constant(e->payload);
  if (is_plain) {
    operands.resize(3, Value(operands[0]));  // An instruction ignores those that its op does not take.
    return emit(e->op, e->type, operands[0], operands[1], operands[2]);
  }

  // The same function of the same operands gives the same hash, and anything else almost surely another.
  Value hash = constant(static_cast<int64_t>(hashed(e->symbol ? e->symbol->id : static_cast<int>(e->op), e->payload)));
  for (const Value& operand : operands) hash = emit(Op::call, hash, operand);
  hash.opaque = true;
  return hash;
}

LoopInterpreter::Value LoopInterpreter::constant(int64_t number) {
  registers_.push_back(number);
  return {static_cast<Register>(registers_.size() - 1)};
}

LoopInterpreter::Value LoopInterpreter::emit(Op op, DType type, const Value& a, const Value& b, const Value& c) {
  const Value result{constant(0).place, std::max({a.level, b.level, c.level})};
  levels_[result.level].instructions.push_back({op, type, result.place, a.place, b.place, c.place});
  return result;
}

// The terms of the outer loops are added first, so that the innermost loop has one addition to do.
LoopInterpreter::Register LoopInterpreter::compile_position(const std::vector<Value>& indices,
                                                            const std::vector<int64_t>& shape) {
  std::vector<Value> terms;
  uint64_t stride = 1;
  for (size_t d = indices.size(); d-- > 0; stride *= shape[d]) {
    const Value& index = indices[d];
    has_opaque_index_ |= index.opaque;
    const Value factor = constant(static_cast<int64_t>(stride));
    terms.push_back(stride == 1 ? index : emit(index.opaque ? Op::call : Op::mul, index, factor));
  }
  std::ranges::stable_sort(terms, {}, &Value::level);
  Value position = constant(0);
  for (const Value& term : terms) position = emit(Op::add, position, term);
  return position.place;
}

bool LoopInterpreter::enter(size_t level) {
  int64_t* const values = registers_.data();
  for (const auto& [op, type, result, a, b, c] : levels_[level].instructions) {
    const auto bits = static_cast<int64_t>(operate(op, values[a], values[b], values[c]));
    values[result] = type == DType::i64 ? bits : wrapped(bits, type);
  }
  return std::ranges::all_of(levels_[level].guards, [&](Register guard) { return values[guard] != 0; });
}

double LoopInterpreter::share_before(size_t levels) const {
  double share = 0;
  for (size_t level = levels; level-- > 1;) {
    const Level& loop = levels_[level];
    share = (share + static_cast<double>(registers_[loop.variable])) / static_cast<double>(registers_[loop.extent]);
  }
  return share;
}

double LoopInterpreter::share_of_one_point() const {
  double share = 1;
  for (size_t level = 1; level < levels_.size(); ++level) {
    share /= static_cast<double>(registers_[levels_[level].extent]);
  }
  return share;
}

double LoopInterpreter::draw(std::mt19937_64& random) {
  if (!enter(0)) return 0;
  for (size_t level = 1; level < levels_.size(); ++level) {
    const int64_t extent = registers_[levels_[level].extent];
    if (extent <= 0) return 0;
    registers_[levels_[level].variable] = static_cast<int64_t>(random() % static_cast<uint64_t>(extent));
    if (!enter(level)) return 0;
  }
  return 1 / share_of_one_point();
}

bool LoopInterpreter::seek(double share, int64_t& budget, const std::function<bool()>& accept) {
  return seek_from(0, share, budget, accept);
}

bool LoopInterpreter::seek_from(size_t level, double share, int64_t& budget, const std::function<bool()>& accept) {
  if (!enter(level)) return false;
  if (++level == levels_.size()) return accept();
  const int64_t extent = registers_[levels_[level].extent];
  const auto start = static_cast<int64_t>(share * static_cast<double>(extent));
  for (int64_t i = 0; i < extent && --budget >= 0; ++i) {
    registers_[levels_[level].variable] = share == 1 ? extent - 1 - i : (start + i) % extent;
    if (seek_from(level, share, budget, accept)) return true;
  }
  return false;
}

}  // namespace taut::detail
