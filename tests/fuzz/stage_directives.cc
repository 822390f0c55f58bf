// Random directives that place a stage, add one, or lay out its storage.
#include <fmt/format.h>

#include "tests/fuzz/directives.h"

namespace taut::fuzz {

using detail::Formula;
using detail::LoopKind;
using detail::Placement;
using detail::StageData;

void RandomDirective::place(std::string_view name, Attach primitive, const LoopLevel& level) {
  direct(
      fmt::format("{}({}, {})", name, stage_text(level.stage), loop_text(level.stage, level.depth - 1)),
      [&](const Stage& stage) { (stage.*primitive)(s_[level.stage], view_.loop_at(level).axis, Location::current()); });
}

// Picks a loop that lies around all the readers, and outside their vectorized loops.
void RandomDirective::compute_at() {
  if (!suits(is_movable() && data().computed.value.kind == Placement::Kind::root)) return;
  const std::vector<Tensor> readers =
      is_blind_ ? std::vector{choose_.among(program_.stages)} : view_.readers_past_inlining(tensor_);
  if (readers.empty()) return;
  const auto is_rounds = [](const Tensor& stage) { return stage->formula.is<Formula::Recurrence>(); };
  if (const auto rounds = std::ranges::find_if(program_.stages, is_rounds);
      rounds != program_.stages.end() && choose_.chance(8)) {
    return place("compute_at", &Stage::compute_at, {*rounds, 1});
  }
  std::vector<LoopLevel> levels = view_.levels_inside(readers[0]);
  for (const Tensor& reader : readers) {
    levels.erase(std::ranges::mismatch(levels, view_.levels_inside(reader)).in1, levels.end());
  }
  const auto takes_no_stage = [&](const LoopLevel& level) {
    return !is_blind_ && (view_.loop_at(level).kind == LoopKind::vectorized || view_.is_replaced_by_a_call(level));
  };
  levels.erase(std::ranges::find_if(levels, takes_no_stage), levels.end());
  if (!levels.empty()) place("compute_at", &Stage::compute_at, choose_.among(levels));
}

// Picks a loop around the stage. Threads must not share a window, so none lies outside a parallel loop.
void RandomDirective::store() {
  std::vector<LoopLevel> levels = view_.levels_around(tensor_);
  if (!suits(!levels.empty() && !data().storage.ring)) return;
  const auto is_parallel = [&](const LoopLevel& level) {
    return !is_blind_ && view_.loop_at(level).kind == LoopKind::parallel;
  };
  const auto innermost_parallel = std::find_if(levels.rbegin(), levels.rend(), is_parallel);
  if (innermost_parallel != levels.rend()) {
    levels.erase(levels.begin(), innermost_parallel.base() - 1);
  } else if (levels.size() < 2 || choose_.chance(40)) {
    return direct("store_root()", [](const Stage& stage) { stage.store_root(); });
  }
  place("store_at", &Stage::store_at, choose_.among(levels));
}

void RandomDirective::compute_inline() {
  const StageData& stage = data();
  const detail::Storage& storage = stage.storage;
  const bool has_layout = storage.order || !storage.alignments.empty() || !storage.paddings.empty() ||
                          storage.capacity || storage.keep_box || storage.ring || storage.engine;
  const bool is_untouched =
      !stage.loops_changed && !stage.stored && !has_layout && view_.loops_with_attachments(tensor_) == 0;
  if (!suits(is_movable() && stage.formula.is<Formula::Map>() && is_untouched)) return;
  direct("compute_inline()", [](const Stage& inlined) { inlined.compute_inline(); });
}

void RandomDirective::compute_root() {
  if (suits(!data().stored && !data().is_output)) {
    direct("compute_root()", [](const Stage& stage) { stage.compute_root(); });
  }
}

std::optional<Tensor> RandomDirective::any_source_to_copy() {
  const std::vector<Tensor> sources = is_blind_ ? program_.stages : data().formula.sources();
  if (sources.empty() || !suits(!data().formula.is<Formula::Extern>())) return std::nullopt;
  const Tensor source = choose_.among(sources);
  const bool is_attached = data(source).computed.value.kind == Placement::Kind::at;
  const bool is_suitable = !is_attached && !source->formula.is_of_recurrence();
  return program_.variables.contains(source) && suits(is_suitable) ? std::optional(source) : std::nullopt;
}

std::vector<Tensor> RandomDirective::any_readers_of(const Tensor& source) {
  return choose_.chance(30) ? view_.readers_of(source) : std::vector{tensor_};
}

void RandomDirective::cache_read() {
  const auto source = any_source_to_copy();
  if (!source) return;
  const std::vector<Tensor> readers = any_readers_of(*source);
  attempt(
      fmt::format("s.cache_read({}, \"{}\", {})", program_.variables.at(*source), scope(), program_.braced(readers)),
      [&] { return s_.cache_read(*source, scope(), readers); });
}

void RandomDirective::pack() {
  const auto source = any_source_to_copy();
  if (!source || source->rank() == 0) return;
  const int d = choose_.below(source->rank());
  const int width = any_factor();
  const std::vector<Tensor> readers = any_readers_of(*source), before = s_.tensors();
  attempt(fmt::format("s.pack({}, {}.axis({}), {}, {})", program_.variables.at(*source), stage_text(*source), d, width,
                      program_.braced(readers)),
          [&] { return s_.pack(*source, s_[*source].axis(d), width, readers); });

  // The readers reach the panels through an inlined stage. Later directives need it, to see who reads what.
  for (size_t k = 0; const Tensor& stage : s_.tensors()) {
    if (!detail::contains(before, stage) && !program_.variables.contains(stage)) {
      program_.declare(program_.stages.emplace_back(stage), fmt::format("s.tensors()[{}]", k));
    }
    ++k;
  }
}

void RandomDirective::clone_in() {
  const auto source = any_source_to_copy();
  if (!source || !suits(data(*source).formula.is_per_element() && view_.readers_of(*source).size() > 1)) return;
  attempt(fmt::format("s.clone_in({}, {})", program_.variables.at(*source), program_.braced({tensor_})),
          [&] { return s_.clone_in(*source, {tensor_}); });
}

void RandomDirective::precompute() {
  const bool is_at_root = data().computed.value.kind == Placement::Kind::root && !data().stored;
  if (!suits(!data().is_output && is_at_root && view_.is_made_of_constants(tensor_))) return;
  attempt(fmt::format("s.precompute({})", program_.braced({tensor_})), [&] {
    s_.precompute({tensor_});
    return Tensor();
  });
}

void RandomDirective::cache_write() {
  if (!suits(data().formula.is_per_element())) return;
  attempt(fmt::format("s.cache_write({}, \"{}\")", program_.variables.at(tensor_), scope()),
          [&] { return s_.cache_write(tensor_, scope()); });
}

void RandomDirective::rfactor() {
  const Formula& formula = data().formula;
  if (!suits(formula.is<Formula::Reduction>() && formula.combiner().algebra != Algebra::sequential)) return;
  const auto position = any_loop([&](size_t k) { return data().leaves[k].reduces; });
  if (!position) return;
  attempt(fmt::format("s.rfactor({}, {})", program_.variables.at(tensor_), loop_text(*position)),
          [&] { return s_.rfactor(tensor_, loop(*position)); });
}

void RandomDirective::lay_out() {
  const int rank = tensor_.rank();
  if (rank == 0 || !suits(is_movable())) return;
  const int d = choose_.below(rank);
  const int other = (d + 1) % rank;
  const int factor = any_factor();
  const int offset = choose_.below(std::max(factor, 1));
  const auto axis = [&](int k) { return fmt::format("{}.axis({})", stage_text(tensor_), k); };
  switch (choose_.below(rank == 1 ? 2 : 4)) {
    case 0: return direct("keep_box()", [](const Stage& stage) { stage.keep_box(); });
    case 1:
      return direct(fmt::format("pad_storage({}, {})", axis(d), factor),
                    [&](const Stage& stage) { stage.pad_storage(stage.axis(d), factor); });
    case 2:
      return direct(fmt::format("storage_align({}, {}, {})", axis(d), factor, offset),
                    [&](const Stage& stage) { stage.storage_align(stage.axis(d), factor, offset); });
    default:
      return direct(fmt::format("reorder_storage({{{}, {}}})", axis(other), axis(d)),
                    [&](const Stage& stage) { stage.reorder_storage({stage.axis(other), stage.axis(d)}); });
  }
}

// With symbolic sizes a capacity that is too small would fail the run, and that is no fault.
int RandomDirective::any_capacity() { return program_.given.sizes.empty() && choose_.chance(30) ? 64 : 1'000'000; }

void RandomDirective::limit_storage() {
  if (!suits(is_movable())) return;
  const int elements = any_capacity();
  direct(fmt::format("set_buffer_size({})", elements), [&](const Stage& stage) { stage.set_buffer_size(elements); });
}

void RandomDirective::declare_scope() {
  if (!suits(data().storage.scope == "local")) return;
  const int bytes = 8 * any_capacity();
  attempt(fmt::format("s.declare_scope(\"local\", {{.capacity = {}, .alignment = 128}})", bytes), [&] {
    s_.declare_scope("local", {.capacity = bytes, .alignment = 128});
    return Tensor();
  });
}

}  // namespace taut::fuzz
