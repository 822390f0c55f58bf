#include "bound/sample.h"

#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <span>

#include "runtime/limits.h"

namespace taut::detail {
namespace {

// What every symbolic size is taken to be. A prime leaves every split a tail.
constexpr int64_t sampled_size = 1009;

// The loops that the expressions use, those that their extents use, and those that a guard ties to any of them.
std::vector<Loop> loops_that_matter(const Context& context, std::vector<Expr> tied) {
  std::vector<Expr> found;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const Loop& loop : context.loops) {
      if (contains(found, loop.variable) || !any_uses(tied, loop.variable)) continue;
      has_grown = true;
      found.push_back(loop.variable);
      tied.push_back(loop.extent);
      for (const Expr& guard : context.guards) {
        if (!guard->has_effect && uses(guard, loop.variable) && !contains(tied, guard)) tied.push_back(guard);
      }
    }
  }
  std::vector<Loop> loops = context.loops;
  std::erase_if(loops, [&](const Loop& loop) { return !contains(found, loop.variable); });
  return loops;
}

double points_in(std::span<const int64_t> counts) {
  double points = 1;
  for (const int64_t count : counts) points *= static_cast<double>(count);
  return points;
}

// Halves the longest loop until the points are few enough.
void thin_out(std::span<int64_t> counts, int64_t most) {
  while (points_in(counts) > static_cast<double>(most)) {
    int64_t& longest = *std::ranges::max_element(counts);
    longest = (longest + 1) / 2;
  }
}

// The middle iteration, the first, the last, and then others at steps of the golden ratio, which keeps to no period.
int64_t picked_iteration(int64_t number, int64_t extent) {
  if (number < 3) return std::array{extent / 2, int64_t{0}, extent - 1}.at(number);
  const double share = std::fmod(static_cast<double>(number) * std::numbers::phi, 1.0);
  return std::min(static_cast<int64_t>(share * static_cast<double>(extent)), extent - 1);
}

// As kernels compute them: they round down, and a divisor of 0 gives 0.
uint64_t floor_quotient(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return b == -1 ? -static_cast<uint64_t>(a) : floor_div(a, b);
}
uint64_t floor_remainder(int64_t a, int64_t b) { return b == 0 ? 0 : a - (b * floor_quotient(a, b)); }

// One number for each point of the columns. A clash between two only makes a count too low.
std::vector<uint64_t> hashes_of(const std::vector<const Sample::Column*>& columns, size_t points) {
  std::vector<uint64_t> hashes(points);
  for (const Sample::Column* column : columns) {
    for (size_t point = 0; point < points; ++point) hashes[point] = (hashes[point] * 1'000'003) + (*column)[point];
  }
  return hashes;
}

std::optional<std::vector<const Sample::Column*>> columns_of(Sample& sample, const std::vector<Expr>& exprs) {
  std::vector<const Sample::Column*> columns;
  for (const Expr& e : exprs) {
    if (!columns.emplace_back(sample.values_of(e))) return std::nullopt;
  }
  return columns;
}

}  // namespace

Sample::Limits Sample::Limits::for_counting(int64_t size) {
  return {.whole = 0, .iterations = std::clamp<int64_t>(1024 / std::max<int64_t>(size, 1), 2, 32), .inner = 2048};
}

std::optional<Sample> Sample::of(const Context& context, size_t outer, const std::vector<Expr>& wanted,
                                 const Limits& limits) {
  if (context.loops.size() > deepest_sampled_nest) return std::nullopt;
  const std::vector<Loop> loops = loops_that_matter(context, wanted);
  const std::vector<Expr> inner = context.variables_from(outer);
  const auto is_outer = [&](const Loop& loop) { return !contains(inner, loop.variable); };

  std::vector<int64_t> counts;
  for (const Loop& loop : loops) counts.push_back(std::max<int64_t>(loop.extent.as_int().value_or(sampled_size), 1));
  if (points_in(counts) > static_cast<double>(limits.whole)) {
    const size_t outer_loops = std::ranges::count_if(loops, is_outer);
    thin_out(std::span(counts).first(outer_loops), limits.iterations);
    thin_out(std::span(counts).subspan(outer_loops), limits.inner);
  }

  Sample sample;
  for (size_t k = 0; k < loops.size(); ++k) {
    const Column* extents = sample.values_of(loops[k].extent);
    if (!extents) return std::nullopt;
    const bool is_thinned = std::ranges::any_of(*extents, [&](int64_t extent) { return extent > counts[k]; });
    if (is_thinned) (is_outer(loops[k]) ? sample.has_all_iterations_ : sample.has_all_inner_points_) = false;
    // The ends of an inner loop reach furthest. The middle of an outer one is where no edge cuts the region short.
    sample.add_loop(loops[k].variable, *extents, is_outer(loops[k]) ? 0 : 1, counts[k]);
  }
  for (const Expr& guard : context.guards) sample.keep_where(guard);
  return sample;
}

// Repeats each point for `count` iterations of a loop inside it.
void Sample::add_loop(const Expr& variable, const Column& extents, int64_t first_pick, int64_t count) {
  std::vector<size_t> points;
  Column iterations;
  for (size_t point = 0; point < size_; ++point) {
    const int64_t extent = extents[point];
    for (int64_t k = 0; k < std::min(count, extent); ++k) {
      points.push_back(point);
      iterations.push_back(extent <= count ? k : picked_iteration(first_pick + k, extent));
    }
  }
  keep_points(points);
  columns_.emplace(variable, std::move(iterations));
}

void Sample::keep_where(const Expr& condition) {
  const Column* holds = values_of(condition);
  if (!holds) return;
  std::vector<size_t> points;
  for (size_t point = 0; point < size_; ++point) {
    if ((*holds)[point] != 0) points.push_back(point);
  }
  if (points.size() < size_) keep_points(points);
}

void Sample::keep_points(const std::vector<size_t>& points) {
  std::erase_if(columns_, [](const auto& entry) { return entry.first->op != Op::variable; });
  for (auto& [variable, column] : columns_) {
    Column kept(points.size());
    std::ranges::transform(points, kept.begin(), [&old = column](size_t point) { return old[point]; });
    column = std::move(kept);
  }
  size_ = points.size();
}

const Sample::Column* Sample::values_of(const Expr& e) {
  if (e->has_effect) return nullptr;
  for (const Expr& node : columns_.contains(e) ? std::vector<Expr>() : post_order({e})) {
    if (columns_.contains(node)) continue;
    std::optional<Column> column = evaluate(node);
    if (!column) return nullptr;
    columns_.emplace(node, std::move(*column));
  }
  return &columns_.at(e);
}

// Of a node whose operands have their columns. Arithmetic is unsigned, so that it wraps.
std::optional<Sample::Column> Sample::evaluate(const Expr& e) {
  if (e->type != DType::i64 && e->type != DType::boolean) return std::nullopt;
  if (e->op == Op::constant) return Column(size_, e->payload);
  if (is_size(e)) {
    has_all_iterations_ = false;
    return Column(size_, std::min(sampled_size, e->as<Variable>().most));
  }
  if (e->operands.empty()) return std::nullopt;

  const Column& first = columns_.at(e->operands.front());
  const Column& last = columns_.at(e->operands.back());
  const auto apply = [&](auto operation) {
    Column results(size_);
    std::ranges::transform(first, last, results.begin(), operation);
    return results;
  };
  switch (e->op) {
    case Op::add: return apply(std::plus<uint64_t>());
    case Op::sub: return apply(std::minus<uint64_t>());
    case Op::mul: return apply(std::multiplies<uint64_t>());
    case Op::neg: return apply([](uint64_t a, uint64_t /*same*/) { return -a; });
    case Op::div: return apply(floor_quotient);
    case Op::mod: return apply(floor_remainder);
    case Op::min: return apply(std::ranges::min);
    case Op::max: return apply(std::ranges::max);
    case Op::eq: return apply(std::equal_to());
    case Op::ne: return apply(std::not_equal_to());
    case Op::lt: return apply(std::less());
    case Op::le: return apply(std::less_equal());
    case Op::logical_and: return apply(std::logical_and());
    case Op::logical_or: return apply(std::logical_or());
    case Op::logical_not: return apply([](int64_t a, int64_t /*same*/) { return a == 0; });
    case Op::select: {
      Column results = columns_.at(e->operands[1]);
      for (size_t point = 0; point < size_; ++point) results[point] = first[point] != 0 ? results[point] : last[point];
      return results;
    }
    default: return std::nullopt;  // Right for any operation, since it claims nothing.
  }
}

std::optional<Touched> sample_touched(Accesses accesses, const std::vector<std::vector<Expr>>& points, size_t outer,
                                      const Sample::Limits& limits) {
  struct Iteration {
    std::vector<uint64_t> points;
    std::vector<ConstantInterval> box;
  };
  std::map<uint64_t, Iteration> iterations;
  std::vector<Expr> outer_loops = accesses[0]->context.variables_from(0);
  outer_loops.resize(outer);
  const size_t rank = points[0].size();
  Touched touched{.extents = std::vector<int64_t>(rank, 1)};

  for (size_t k = 0; k < accesses.size(); ++k) {
    std::vector<Expr> wanted = outer_loops;
    wanted.insert(wanted.end(), points[k].begin(), points[k].end());
    std::optional<Sample> sample = Sample::of(accesses[k]->context, outer, wanted, limits);
    const auto loops = sample ? columns_of(*sample, outer_loops) : std::nullopt;
    const auto coordinates = sample ? columns_of(*sample, points[k]) : std::nullopt;
    if (!loops || !coordinates) return std::nullopt;
    touched.has_all_inner_points &= sample->has_all_inner_points();

    const std::vector<uint64_t> iteration_hashes = hashes_of(*loops, sample->size());
    const std::vector<uint64_t> point_hashes = hashes_of(*coordinates, sample->size());
    // The points of an iteration stand together.
    for (size_t first = 0, count = 0; first < sample->size(); first += count) {
      const auto rest = std::span(iteration_hashes).subspan(first);
      count = std::ranges::find_if(rest, [&](uint64_t hash) { return hash != rest[0]; }) - rest.begin();
      Iteration& iteration = iterations[rest[0]];
      std::ranges::copy(std::span(point_hashes).subspan(first, count), std::back_inserter(iteration.points));
      iteration.box.resize(rank, {unbounded, -unbounded});
      for (size_t d = 0; d < rank; ++d) {
        const auto [least, most] = std::ranges::minmax(std::span(*(*coordinates)[d]).subspan(first, count));
        iteration.box[d] = {std::min<Wide>(iteration.box[d].min, least), std::max<Wide>(iteration.box[d].max, most)};
      }
    }
  }

  for (auto& [hash, iteration] : iterations) {
    std::ranges::sort(iteration.points);
    const int64_t distinct = std::ranges::unique(iteration.points).begin() - iteration.points.begin();
    touched.most = std::max(touched.most, distinct);
    touched.total += distinct;
    for (size_t d = 0; d < rank; ++d) {
      const Wide extent = iteration.box[d].max - iteration.box[d].min + 1;
      touched.extents[d] = static_cast<int64_t>(std::clamp<Wide>(extent, touched.extents[d], max_tensor_elements));
    }
  }
  return touched;
}

}  // namespace taut::detail
