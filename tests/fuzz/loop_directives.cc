// Random directives that change the loops of one stage.
#include <fmt/ranges.h>

#include "tests/fuzz/directives.h"

namespace taut::fuzz {
namespace {

using detail::Formula;
using detail::Leaf;
using detail::LoopKind;
using detail::Placement;

bool has_loop(std::span<const Leaf> loops, LoopKind kind) { return std::ranges::count(loops, kind, &Leaf::kind) > 0; }

}  // namespace

void RandomDirective::split() {
  const auto position = any_loop([](size_t) { return true; });
  if (!position) return;
  const int count = any_factor();
  const bool by_parts = choose_.chance(20);
  const bool shifts = suits(data().formula.is<Formula::Map>()) && choose_.chance(20);
  direct(fmt::format("{}({}, {}{})", by_parts ? "split_parts" : "split", loop_text(*position), count,
                     shifts ? ", {.tail = Tail::shift}" : ""),
         [&](const Stage& stage) {
           const SplitOptions options{.tail = shifts ? Tail::shift : Tail::guard};
           by_parts ? stage.split_parts(loop(*position), count, options) : stage.split(loop(*position), count, options);
         });
}

std::optional<size_t> RandomDirective::any_pair() {
  const std::vector<Leaf>& loops = data().leaves;
  return any_loop([&](size_t k) {
    return k + 1 < loops.size() && loops[k + 1].kind == LoopKind::serial && loops[k].reduces == loops[k + 1].reduces;
  });
}

void RandomDirective::fuse() {
  const auto outer = any_pair();
  if (!outer) return;
  const size_t inner = is_blind_ ? choose_.below(data().leaves.size()) : *outer + 1;
  direct(fmt::format("fuse({{{}, {}}})", loop_text(*outer), loop_text(inner)),
         [&](const Stage& stage) { stage.fuse({loop(*outer), loop(inner)}); });
}

void RandomDirective::tile() {
  const auto y = any_pair();
  if (!y || !suits(!data().leaves[*y].reduces || commutes())) return;
  const size_t x = (*y + 1) % data().leaves.size();
  const int rows = any_factor();
  const int columns = any_factor();
  direct(fmt::format("tile({}, {}, {}, {})", loop_text(*y), loop_text(x), rows, columns),
         [&](const Stage& stage) { stage.tile(loop(*y), loop(x), rows, columns); });
}

void RandomDirective::reorder() {
  const std::vector<Leaf>& loops = data().leaves;
  if (loops.size() < 2 ||
      !suits(!has_loop(loops, LoopKind::vectorized) || view_.loops_with_attachments(tensor_) == 0)) {
    return;
  }
  std::vector<size_t> order(loops.size());
  for (size_t k = 0; k < order.size(); ++k) order[k] = k;
  for (int swaps = choose_.between(1, 3); swaps > 0; --swaps) {
    const size_t first = choose_.below(order.size() - 1);
    std::swap(order[first], order[first + 1 + choose_.below(order.size() - 1 - first)]);
  }
  std::vector<size_t> reducing;
  std::ranges::copy_if(order, std::back_inserter(reducing), [&](size_t k) { return loops[k].reduces; });
  if (!suits(commutes() || std::ranges::is_sorted(reducing))) return;

  std::vector<Axis> axes;
  std::vector<std::string> texts;
  for (const size_t position : order) {
    axes.push_back(loop(position));
    texts.push_back(loop_text(position));
  }
  direct(fmt::format("reorder({{{}}})", fmt::join(texts, ", ")), [&](const Stage& stage) { stage.reorder(axes); });
}

void RandomDirective::vectorize() {
  if (!suits(!has_loop(data().leaves, LoopKind::vectorized) && !data().formula.is<Formula::Scatter>())) return;
  const auto position = any_loop([&](size_t k) {
    return k >= view_.loops_with_attachments(tensor_) && extent_of(data(), loop(k)) &&
           (!data().leaves[k].reduces || commutes() || is_associative_scan()) &&
           !has_loop(std::span(data().leaves).subspan(k), LoopKind::parallel);
  });
  if (!position) return;
  direct("vectorize(" + loop_text(*position) + ")", [&](const Stage& stage) { stage.vectorize(loop(*position)); });
}

// Makes a part of one loop the unrolled rows and a part of another the lanes, inside all the other loops.
void RandomDirective::tile_in_registers() {
  const auto is_plain = [](const Leaf& leaf) { return leaf.kind == LoopKind::serial && leaf.prefetches.empty(); };
  if (is_blind_ || !data().formula.is_per_element() || !std::ranges::all_of(data().leaves, is_plain)) {
    return;
  }
  for (const LoopKind kind : {LoopKind::unrolled, LoopKind::vectorized}) {
    const auto position =
        any_loop([&](size_t k) { return !data().leaves[k].reduces && k >= view_.loops_with_attachments(tensor_); });
    if (!position) return;
    const int count = kind == LoopKind::unrolled ? choose_.between(1, 4) : choose_.among({4, 8, 4, 16, 2, 6});
    const size_t loops = data().leaves.size();
    direct(fmt::format("split({}, {})", loop_text(*position), count),
           [&](const Stage& stage) { stage.split(loop(*position), count); });
    if (data().leaves.size() == loops) return;
    for (size_t k = *position + 1; k < loops; ++k) {
      direct(fmt::format("reorder({{{}, {}}})", loop_text(k + 1), loop_text(k)),
             [&](const Stage& stage) { stage.reorder({loop(k + 1), loop(k)}); });
    }
    direct((kind == LoopKind::unrolled ? "unroll(" : "vectorize(") + loop_text(loops) + ")", [&](const Stage& stage) {
      kind == LoopKind::unrolled ? stage.unroll(loop(loops)) : stage.vectorize(loop(loops));
    });
  }
  if (program_.device == Device::cpu && choose_.chance(50)) {
    direct("stream_stores()", [](const Stage& stage) { stage.stream_stores(); });
  }
}

void RandomDirective::unroll() {
  const auto position = any_loop([&](size_t k) { return extent_of(data(), loop(k)).value_or(99) <= 4; });
  if (!position) return;
  direct("unroll(" + loop_text(*position) + ")", [&](const Stage& stage) { stage.unroll(loop(*position)); });
}

void RandomDirective::parallel() {
  const auto position = any_loop([&](size_t k) {
    return (!data().leaves[k].reduces || is_associative_scan()) &&
           !has_loop(std::span(data().leaves).first(k), LoopKind::vectorized);
  });
  if (!position || !suits(!view_.is_slid_over(tensor_))) return;
  direct("parallel(" + loop_text(*position) + ")", [&](const Stage& stage) { stage.parallel(loop(*position)); });
}

void RandomDirective::prefetch() {
  std::vector<Tensor> sources = data().formula.sources();
  sources.push_back(data().tensor());
  const auto position = any_loop([](size_t) { return true; });
  if (!position) return;
  const Tensor source = choose_.among(sources);
  if (!program_.variables.contains(source) || !suits(data(source).computed.value.kind == Placement::Kind::root)) {
    return;
  }
  const int distance = any_factor();
  direct(fmt::format("prefetch({}, {}, {})", program_.variables.at(source), loop_text(*position), distance),
         [&](const Stage& stage) { stage.prefetch(source, loop(*position), distance); });
}

void RandomDirective::stream_stores() {
  const auto has_lanes = [](const Leaf& leaf) { return leaf.kind == LoopKind::vectorized && !leaf.reduces; };
  if (!suits(std::ranges::any_of(data().leaves, has_lanes))) return;
  direct("stream_stores()", [](const Stage& stage) { stage.stream_stores(); });
}

}  // namespace taut::fuzz
