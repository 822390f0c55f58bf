#include "bound/sampled_dims.h"

#include "bound/exact.h"
#include "bound/layouts.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

constexpr Sample::Limits limits_for_dims{.whole = 4096, .iterations = 32, .inner = 32};
constexpr size_t most_origins_tried = 4;

}  // namespace

SampledDims::SampledDims(const RunRequest& request, Accesses accesses, const std::vector<int>& axes)
    : request_(request), accesses_(accesses) {
  // An origin comes from one access and is tried on all, so each sample needs the outer loops of them all.
  std::vector<Expr> indices;
  for (const Access* access : accesses) std::ranges::copy(indices_along(*access, axes), std::back_inserter(indices));
  for (const Access* access : accesses) {
    std::optional<Sample> sample = Sample::of(access->context, request.outer, indices, limits_for_dims);
    if (!sample) {
      samples_.clear();
      return;
    }
    samples_.push_back(std::move(*sample));
  }
}

std::optional<Dim> SampledDims::guess(const std::vector<Expr>& values) {
  std::optional<Dim> best = from_origin(integer(0), values);
  for (size_t k = 0; best && k < std::min(values.size(), most_origins_tried); ++k) {
    const std::optional<Dim> moving = from_origin(lowest_corner(k, values[k]), values);
    if (moving && moving->size->payload < best->size->payload) best = moving;
  }
  return best;
}

Dim SampledDims::tightened(Dim dim, const std::vector<Expr>& values) {
  // The origin that intervals found may be the best, and only their size too large.
  std::optional<Dim> best = from_origin(dim.origin, values);
  const std::optional<Dim> guessed = guess(values);
  if (guessed && (!best || guessed->size->payload < best->size->payload)) best = guessed;
  if (!best || dim.size->op != Op::constant || best->size->payload >= dim.size->payload) return dim;

  // A complete sample is a proof. Any other needs isl's.
  const Expr origin = request_.facts.simplify(best->origin);
  for (size_t k = 0; k < values.size(); ++k) {
    if (samples_[k].is_complete()) continue;
    const Expr fits = origin <= values[k] && values[k] < origin + best->size;
    if (decide(accesses_[k]->context, fits, request_.operation_limit).answer != Answer::yes) return dim;
  }
  dim.origin = origin;
  dim.size = best->size;
  return dim;
}

// The smallest dim whose origin differs from this one by a constant.
std::optional<Dim> SampledDims::from_origin(const Expr& origin, const std::vector<Expr>& values) {
  Wide low = unbounded;
  Wide high = -unbounded;
  for (size_t k = 0; k < samples_.size(); ++k) {
    const Sample::Column* starts = samples_[k].values_of(origin);
    const Sample::Column* reached = samples_[k].values_of(values[k]);
    if (!starts || !reached) return std::nullopt;
    for (size_t point = 0; point < reached->size(); ++point) {
      const Wide distance = Wide{(*reached)[point]} - (*starts)[point];
      low = std::min(low, distance);
      high = std::max(high, distance);
    }
  }
  if (low > high || std::max(-low, high) > max_tensor_elements) return std::nullopt;
  return Dim{{}, origin + static_cast<int64_t>(low), integer(static_cast<int64_t>(high - low + 1))};
}

// The value, with the inner loops fixed where it falls furthest below its first value.
Expr SampledDims::lowest_corner(size_t access, const Expr& value) {
  Sample& sample = samples_[access];
  ExprMap corner;
  for (const Expr& loop : accesses_[access]->context.variables_from(request_.outer)) {
    if (uses(value, loop)) corner[loop] = integer(0);
  }
  const Sample::Column& falls = *sample.values_of(value - substitute(value, corner));
  if (const auto lowest = std::ranges::min_element(falls); lowest != falls.end() && *lowest < 0) {
    for (auto& [loop, iteration] : corner) iteration = integer((*sample.values_of(loop))[lowest - falls.begin()]);
  }
  return substitute(value, corner);
}

}  // namespace taut::detail
