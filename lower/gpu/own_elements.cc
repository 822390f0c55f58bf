// The sums of a tiled product must outlast the loops that fill shared memory, so their buffer is the block's. But no
// thread looks at another's sums, and so they can stay in its registers:
//
//   f32 c[128]                                                      local f32 c[2]
//   threads for t in 0..64: c[2 * t], c[2 * t + 1] = 0, 0           threads for t in 0..64: c[0], c[1] = 0, 0
//   threads for u in 0..64: out[u] = c[2 * u] * c[2 * u + 1]        threads for u in 0..64: out[u] = c[0] * c[1]
//
// A block has few threads, so this simply works out each offset for each of them.
#include "lower/gpu/own_elements.h"

#include <numeric>

#include "te/arith/sum.h"

namespace taut::detail {
namespace {

class OwnerFinder {
 public:
  explicit OwnerFinder(const BufferRef& buffer) : buffer_(buffer) {}

  // For a statement that all threads run.
  bool search_block(const Stmt& stmt) {
    if (std::ranges::count(effects_of(stmt).buffers(), buffer_) == 0) return true;
    if (const auto* loop = stmt.as<For>(); loop && loop->kind == LoopKind::gpu_threads) {
      std::vector<int64_t> all(loop->end->payload);
      std::iota(all.begin(), all.end(), 0);
      thread_ = loop->variable;
      thread_count_ = std::ssize(all);
      values_.clear();
      return search_threads(loop->body, all);
    }
    return accesses_in(stmt).empty() &&
           std::ranges::all_of(children_of(stmt), [&](const Stmt& child) { return search_block(child); });
  }

  OwnElements result() && { return std::move(found_); }

 private:
  struct Owner {
    int64_t thread, place;
    bool operator==(const Owner&) const = default;
  };
  using Threads = std::vector<int64_t>;

  std::vector<Expr> accesses_in(const Stmt& stmt) const {
    std::vector<Expr> loads = find_all(expressions_of(stmt), Op::load);
    std::erase_if(loads, [&](const Expr& load) { return load->symbol != buffer_; });
    return loads;
  }

  bool search_threads(const Stmt& stmt, const Threads& threads) {
    const auto is_own = [&](const Expr& access) {
      return claim(offset_of(access), those_where(guard_of(access), threads));
    };
    if (!std::ranges::all_of(accesses_in(stmt), is_own)) return false;
    if (const auto* branch = stmt.as<If>()) {
      return search_threads(branch->then, those_where(branch->condition, threads)) &&
             search_threads(branch->otherwise, those_where(!branch->condition, threads));
    }
    return std::ranges::all_of(children_of(stmt), [&](const Stmt& child) { return search_threads(child, threads); });
  }

  // In each thread. Empty if more than the thread decides it.
  const std::vector<int64_t>& values_of(const Expr& e) {
    const auto [entry, is_new] = values_.try_emplace(e);
    if (!is_new || e->has_effect || e->variables.size() > (uses(e, thread_) ? 1 : 0)) return entry->second;
    std::vector<int64_t> values;
    for (int64_t thread = 0; thread < thread_count_; ++thread) {
      const Expr value = substitute(e, {{thread_, integer(thread)}});
      if (value->op != Op::constant) return entry->second;
      values.push_back(value->payload);
    }
    return entry->second = std::move(values);
  }

  Threads those_where(const Expr& condition, Threads threads) {
    for (const Expr& part : conjuncts(condition)) {
      const std::vector<int64_t>& holds = values_of(part);
      if (!holds.empty()) std::erase_if(threads, [&](int64_t thread) { return holds[thread] == 0; });
    }
    return threads;
  }

  // All these threads must find their element in the same place.
  bool claim(const Expr& offset, const Threads& threads) {
    Sum varying = Sum::of(offset);
    const int64_t constant = std::exchange(varying.constant, 0);
    const std::vector<int64_t>& starts = values_of(varying.expr());
    if (varying.overflowed || starts.empty()) return false;

    const auto is_claimed = [&](int64_t thread) { return owners_.contains(starts[thread] + constant); };
    const auto known = std::ranges::find_if(threads, is_claimed);
    const int64_t first_place = known == threads.end() ? found_.count : owners_.at(starts[*known] + constant).place;
    const int64_t place = found_.places.try_emplace(offset, first_place).first->second;
    found_.count = std::max(found_.count, place + 1);
    return std::ranges::all_of(threads, [&](int64_t thread) {
      const int64_t element = starts[thread] + constant;
      return owners_.try_emplace(element, Owner{thread, place}).first->second == Owner{thread, place} &&
             elements_.try_emplace((place << 32) + thread, element).first->second == element;
    });
  }

  const BufferRef& buffer_;
  Expr thread_;  // The variable of the present loop over threads, and its extent.
  int64_t thread_count_ = 0;
  std::unordered_map<Expr, std::vector<int64_t>> values_;
  std::unordered_map<int64_t, Owner> owners_;      // By element.
  std::unordered_map<int64_t, int64_t> elements_;  // By place and thread.
  OwnElements found_;
};

}  // namespace

std::optional<OwnElements> own_elements(const Stmt& in_block, const BufferRef& buffer) {
  OwnerFinder finder(buffer);
  return finder.search_block(in_block) ? std::optional(std::move(finder).result()) : std::nullopt;
}

}  // namespace taut::detail
