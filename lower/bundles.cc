#include "lower/bundles.h"

#include <bit>
#include <map>

namespace taut::detail {
namespace {

// Other than powers of two, a bundle takes shuffles by the square of its size.
constexpr int64_t largest_odd_bundle = 7;

// How many of `available` neighbours to take.
int64_t bundle_size(int64_t available, const Expr& stride, int64_t lanes) {
  const int64_t step = stride.as_int().value_or(INT64_MAX);
  if (!std::has_single_bit(static_cast<uint64_t>(lanes))) return 1;
  if (step > 0 && step <= std::min({available, lanes, largest_odd_bundle})) return step;
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min({available, lanes, std::abs(step)}))));
}

}  // namespace

std::optional<Strided> as_strided(const Expr& access, const Expr& lane) {
  const Expr& offset = offset_of(access);
  if (!is_true(guard_of(access)) || !uses(offset, lane)) return std::nullopt;
  const Sum sum = Sum::of(offset);
  auto [moving, start] = sum.partition({lane});
  // The part that moves must be the lane times a stride, which may be symbolic.
  const Sum stride = Sum::of(substitute(moving.expr(), {{lane, integer(1)}}));
  const Sum rest = moving - (stride * Sum::of(lane));
  if (sum.overflowed || rest.overflowed || !rest.terms.empty() || rest.constant != 0) return std::nullopt;
  start.constant = 0;
  return Strided{buffer_of(access), start.expr(), stride.expr(), sum.constant};
}

std::optional<Strided> with_gaps(const Expr& access, const Expr& lane) {
  const std::optional<Strided> strided = as_strided(access, lane);
  return strided && std::abs(strided->stride.as_int().value_or(2)) > 1 ? strided : std::nullopt;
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

std::vector<Bundle> bundles_of_lookups(const std::vector<Expr>& roots, const Expr& lane, int64_t lanes,
                                       int64_t most_bytes) {
  if (!std::has_single_bit(static_cast<uint64_t>(lanes))) return {};
  // The loads that differ only by a constant, by that constant, and in the order in which they appear.
  std::unordered_map<Expr, size_t> ranks;
  std::map<size_t, std::map<Wide, Expr>> families;
  for (const Expr& access : find_all(roots, Op::load)) {
    if (!is_true(guard_of(access)) || !offset_of(access)->has_data) continue;
    Sum offset = Sum::of(offset_of(access));
    if (offset.overflowed || !offset.partition({lane}).first.expr()->has_data) continue;
    const int64_t constant = std::exchange(offset.constant, 0);
    families[ranks.try_emplace(load(buffer_of(access), offset.expr()), ranks.size()).first->second][constant] = access;
  }
  std::vector<Bundle> bundles;
  for (const auto& [rank, family] : families) {
    for (auto next = family.begin(); next != family.end();) {
      const int64_t most = std::min(lanes, most_bytes / byte_size(next->second->type));
      uint64_t available = 1;
      while (std::cmp_less(available, most) && family.contains(next->first + available)) ++available;
      Bundle bundle;
      while (bundle.size() < std::bit_floor(available)) bundle.push_back((next++)->second);
      if (bundle.size() > 1) bundles.push_back(std::move(bundle));
    }
  }
  return bundles;
}

}  // namespace taut::detail
