// After unrolling, several hints may name one cache line. Only the first is kept.
//
//   prefetch a[i];  prefetch a[i + 4];  prefetch a[i + 16]      becomes      prefetch a[i];  prefetch a[i + 16]
#include <map>
#include <set>

#include "lower/passes.h"

namespace taut::detail {

Stmt merge_prefetches(const Stmt& root, const Target& target) {
  return rewrite_bottom_up(root, [&](const Stmt& stmt) {
    const auto* list = stmt.as<Block>();
    if (!list) return stmt;
    std::map<BufferRef, std::unordered_map<Expr, std::set<int64_t>>> fetched;  // The constants of each sum of terms.
    std::vector<Stmt> kept;
    std::ranges::copy_if(list->statements, std::back_inserter(kept), [&](const Stmt& next) {
      const auto* hint = next.as<Prefetch>();
      if (!hint) return true;
      Sum terms = Sum::of(hint->offset);
      const int64_t at = std::exchange(terms.constant, 0);
      std::set<int64_t>& constants = fetched[hint->buffer][terms.expr()];
      const auto is_near = [&](int64_t other) {
        const Wide apart = Wide{other} - at;
        return std::max(apart, -apart) * byte_size(hint->buffer->type) < target.caches.line_bytes;
      };
      return std::ranges::none_of(constants, is_near) && constants.insert(at).second;
    });
    return kept.size() == list->statements.size() ? stmt : block(std::move(kept), list->buffers);
  });
}

}  // namespace taut::detail
