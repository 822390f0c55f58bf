#include "lower/bundles.h"

#include <bit>
#include <map>

#include "lower/passes.h"

namespace taut::detail {
namespace {

// Other than powers of two, a bundle takes shuffles by the square of its size.
constexpr int64_t largest_odd_bundle = 7;

std::optional<Strided> with_gaps(const Expr& access, const Expr& lane) {
  const std::optional<Strided> strided = as_strided(access, lane);
  return strided && std::abs(strided->stride.as_int().value_or(2)) > 1 ? strided : std::nullopt;
}

// How many of `available` neighbours to take.
int64_t bundle_size(int64_t available, const Expr& stride, int64_t lanes) {
  const int64_t step = stride.as_int().value_or(INT64_MAX);
  if (!std::has_single_bit(static_cast<uint64_t>(lanes))) return 1;
  if (step > 0 && step <= std::min({available, lanes, largest_odd_bundle})) return step;
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min({available, lanes, std::abs(step)}))));
}

// Consecutive vector loops of one Store each, which may run as one.
class Fusion {
 public:
  bool try_add(const For& loop) {
    const auto* write = loop.body.as<Store>();
    if (loop.kind != LoopKind::vectorized || !write || fused_.targets.size() >= max_lanes) return false;
    std::vector<Strided> strided;
    for (const Expr& e : post_order(expressions_of(*write))) {
      if (e->op == Op::call || e->op == Op::check) return false;
      if (e->op != Op::load) continue;
      if (const std::optional<Strided> access = with_gaps(e, loop.variable)) strided.push_back(*access);
    }
    if (is_empty()) {
      if (strided.empty()) return false;
      loop_ = loop;
      leads_ = strided;
      fused_.streams = write->streams;
    } else if (!continues(loop, strided) || reads_what_is_written(*write)) {
      return false;
    }
    fused_.targets.insert(fused_.targets.end(), write->targets.begin(), write->targets.end());
    fused_.values.insert(fused_.values.end(), write->values.begin(), write->values.end());
    return true;
  }

  bool is_empty() const { return fused_.targets.empty(); }
  Stmt take() {
    if (is_empty()) return {};
    return For{loop_.variable, loop_.begin, loop_.end, loop_.kind, std::exchange(fused_, {})};
  }

 private:
  bool continues(const For& loop, const std::vector<Strided>& strided) const {
    const auto are_parallel = [](const Strided& a, const Strided& b) { return a.is_parallel_to(b); };
    return loop.variable.same_as(loop_.variable) && loop.end.same_as(loop_.end) &&
           loop.body.as<Store>()->streams == fused_.streams &&
           std::ranges::find_first_of(strided, leads_, are_parallel) != strided.end();
  }

  bool reads_what_is_written(const Store& write) const {
    std::vector<Expr> read = write.values;
    for (const Expr& target : write.targets) read.insert(read.end(), target->operands.begin(), target->operands.end());
    const std::vector<Expr> loads = find_all(read, Op::load);
    return std::ranges::find_first_of(loads, fused_.targets, {}, buffer_of, buffer_of) != loads.end();
  }

  For loop_;
  Store fused_;
  std::vector<Strided> leads_;  // Those of the first loop.
};

}  // namespace

std::optional<Strided> as_strided(const Expr& access, const Expr& lane) {
  const Expr& offset = access->operands[1];
  if (!is_true(guard_of(access)) || !uses(offset, lane)) return std::nullopt;
  const Sum sum = Sum::of(offset);
  auto [moving, start] = sum.partition({lane});
  const Sum stride = Sum::of(substitute(moving.expr(), {{lane, integer(1)}}));
  const Sum rest = moving - (stride * Sum::of(lane));
  if (sum.overflowed || rest.overflowed || !rest.terms.empty() || rest.constant != 0) return std::nullopt;
  start.constant = 0;
  return Strided{buffer_of(access), start.expr(), stride.expr(), sum.constant};
}

std::vector<Bundle> bundles_in_order(const std::vector<Expr>& accesses, const Expr& lane, int64_t lanes) {
  std::vector<std::optional<Strided>> strided;
  for (const Expr& access : accesses) strided.push_back(accesses.size() > 1 ? with_gaps(access, lane) : std::nullopt);
  std::vector<Bundle> bundles;
  for (int64_t at = 0; at < std::ssize(accesses); at += std::ssize(bundles.back())) {
    const std::optional<Strided>& first = strided[at];
    const auto is_in_line = [&](int64_t k) {
      const std::optional<Strided>& next = strided[at + k];
      return first && next && next->is_parallel_to(*first) && Wide{next->constant} - first->constant == k;
    };
    int64_t available = 1;
    while (available < std::min(lanes, std::ssize(accesses) - at) && is_in_line(available)) ++available;
    const int64_t size = first ? bundle_size(available, first->stride, lanes) : 1;
    bundles.emplace_back(accesses.begin() + at, accesses.begin() + at + size);
  }
  return bundles;
}

std::vector<Bundle> bundles_of_loads(const std::vector<Expr>& roots, const Expr& lane, int64_t lanes) {
  // Sorted by the order in which their parts appear, and then by their constants.
  std::unordered_map<Expr, size_t> ranks;
  const auto rank = [&](const Expr& e) { return ranks.try_emplace(e, ranks.size()).first->second; };
  std::map<std::tuple<int64_t, size_t, size_t, int64_t>, Expr> sorted;
  for (const Expr& access : find_all(roots, Op::load)) {
    if (const std::optional<Strided> strided = with_gaps(access, lane)) {
      sorted.insert({{strided->buffer->id, rank(strided->start), rank(strided->stride), strided->constant}, access});
    }
  }
  std::vector<Expr> loads;
  for (const auto& entry : sorted) loads.push_back(entry.second);
  std::vector<Bundle> bundles = bundles_in_order(loads, lane, lanes);
  std::erase_if(bundles, [](const Bundle& bundle) { return bundle.size() == 1; });
  return bundles;
}

Stmt fuse_bundles(const Stmt& root) {
  return rewrite_bottom_up(root, [](const Stmt& stmt) {
    const auto* list = stmt.as<Block>();
    if (!list) return stmt;
    std::vector<Stmt> statements;
    Fusion fusion;
    for (const Stmt& next : list->statements) {
      const auto* loop = next.as<For>();
      if (loop && !fusion.is_empty() && fusion.try_add(*loop)) continue;
      // A hint may go before the loops so far, unless it reads an index that they might write.
      if (const auto* hint = next.as<Prefetch>(); !hint || hint->offset->has_data) statements.push_back(fusion.take());
      if (!loop || !fusion.try_add(*loop)) statements.push_back(next);
    }
    statements.push_back(fusion.take());
    const Stmt fused = block(std::move(statements), list->buffers);
    return children_of(fused).size() == list->statements.size() ? stmt : fused;
  });
}

}  // namespace taut::detail
