#include "te/ops/open_sizes.h"

#include <utility>

#include "te/arith/facts.h"

namespace taut::detail {
namespace {

thread_local OpenSizes* innermost_open_sizes = nullptr;

}  // namespace

OpenSizes::OpenSizes(Decide decide) : outer_(std::exchange(innermost_open_sizes, this)), decide_(std::move(decide)) {}
OpenSizes::~OpenSizes() { innermost_open_sizes = outer_; }

std::optional<bool> OpenSizes::decide(const Expr& condition) {
  return innermost_open_sizes && is_over_sizes(condition) ? innermost_open_sizes->decide_(condition) : std::nullopt;
}

Expr OpenSizes::stretches(const Expr& extent, const Expr& to) {
  if (extent.as_int()) return boolean(extent.as_int() == 1);
  if (!innermost_open_sizes || extent.same_as(to)) return boolean(false);
  const Expr is_one = extent == 1;
  if (const std::optional<bool> holds = decide(is_one && to != 1)) {
    if (*holds) innermost_open_sizes->is_surely_one_[extent] = true;
    return boolean(*holds);
  }
  if (Facts().proves(!is_one) || Facts().assuming(is_one).proves(to == 1) || Facts().proves(extent == to)) {
    return boolean(false);
  }
  innermost_open_sizes->is_surely_one_[extent] = false;
  return is_one;
}

Expr OpenSizes::index_along(const Expr& extent, const Expr& i) {
  if (extent.as_int() == 1) return integer(0);
  if (!innermost_open_sizes || !innermost_open_sizes->is_surely_one_.contains(extent)) return i;
  return innermost_open_sizes->is_surely_one_.at(extent) ? integer(0) : min(i, extent - 1);
}

}  // namespace taut::detail
