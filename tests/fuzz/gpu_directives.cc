// Random directives that give loops to blocks and threads. They come last, when each stage has its place and its loops.
#include <fmt/format.h>

#include <random>
#include <ranges>

#include "tests/fuzz/directives.h"

namespace taut::fuzz {

using detail::Formula;
using detail::Leaf;
using detail::LoopKind;

// All that a tile in shared memory takes, since single draws seldom line up so.
void RandomDirective::stage_in_shared_memory() {
  const auto source = any_source_to_copy();
  const size_t loops = data().leaves.size();
  if (!source || loops < 2 || data().computed.value.kind != detail::Placement::Kind::root) return;
  const LoopLevel level{tensor_, static_cast<size_t>(choose_.between(1, static_cast<int>(loops) - 1))};
  if (data().has_loop(LoopKind::vectorized) || data().formula.is<Formula::Scatter>()) return;
  const size_t stages = program_.stages.size();
  attempt(fmt::format("s.cache_read({}, \"shared\", {})", program_.variables.at(*source), program_.braced({tensor_})),
          [&] { return s_.cache_read(*source, "shared", {tensor_}); });
  if (program_.stages.size() == stages) return;
  tensor_ = program_.stages.back();
  place("compute_at", &Stage::compute_at, level);
  if (level.depth > 1 && choose_.chance(60)) ring_buffer();
}

bool RandomDirective::may_be_shared_on_gpu(size_t position, LoopKind kind) const {
  const Leaf& leaf = data().leaves[position];
  const auto is_vector = [](const Leaf& outer) { return outer.kind == LoopKind::vectorized; };
  if (leaf.kind != LoopKind::serial || std::ranges::any_of(std::span(data().leaves).first(position), is_vector)) {
    return false;
  }

  // No window may slide along it, and no ring turn.
  const LoopLevel level{tensor_, position + 1};
  for (const Tensor& stage : program_.stages) {
    const std::vector<LoopLevel> around = view_.levels_around(stage);
    if (std::ranges::count(around, level) == 0) continue;
    const bool is_shared = data(stage).storage.scope == "shared" && kind == LoopKind::gpu_threads;
    if (data(stage).stored || is_shared || (data(stage).storage.ring && around.back() == level)) return false;
  }
  if (!leaf.reduces) return true;
  if (data().formula.is<Formula::Scatter>()) return commutes() && byte_size(tensor_.dtype()) >= 4;
  const bool is_first = &leaf == &*std::ranges::find_if(data().leaves, &Leaf::reduces);
  if (is_associative_scan()) return is_first && position >= view_.loops_with_attachments(tensor_);
  return commutes() && kind == LoopKind::gpu_threads;
}

void RandomDirective::mark_for_gpu(LoopKind kind, size_t position) {
  direct(fmt::format("{}({})", kind_name(kind), loop_text(position)), [&](const Stage& stage) {
    kind == LoopKind::gpu_blocks ? stage.gpu_blocks(loop(position)) : stage.gpu_threads(loop(position));
  });
}

// Mostly the outermost loops. Those round them are the host's.
void RandomDirective::give_to_blocks() {
  size_t position = choose_.chance(10) ? 1 : 0;
  const auto suits_blocks = [&] {
    return position < data().leaves.size() && suits(may_be_shared_on_gpu(position, LoopKind::gpu_blocks));
  };
  if (!suits_blocks()) return;
  const bool is_innermost = position + 1 == data().leaves.size();
  if (is_innermost && view_.loops_with_attachments(tensor_) <= position) {
    const int factor = choose_.among({2, 3, 4, 8, 32});
    direct(fmt::format("split({}, {})", loop_text(position), factor),
           [&](const Stage& stage) { stage.split(loop(position), factor); });
  }
  mark_for_gpu(LoopKind::gpu_blocks, position++);
  const bool may_go_on = position + 1 < data().leaves.size() && !data().formula.is<Formula::Scan>();
  if (may_go_on && view_.loops_with_attachments(tensor_) == 0 && choose_.chance(30) && suits_blocks()) {
    mark_for_gpu(LoopKind::gpu_blocks, position);
  }
}

void RandomDirective::give_to_threads() {
  const std::vector<Leaf>& leaves = data().leaves;
  const auto last_block = std::ranges::find(std::views::reverse(leaves), LoopKind::gpu_blocks, &Leaf::kind);
  const size_t attached = view_.loops_with_attachments(tensor_);
  const size_t first =
      std::max<size_t>(leaves.rend() - last_block, choose_.chance(75) && attached < leaves.size() ? attached : 0);
  std::vector<size_t> positions;
  for (size_t k = is_blind_ ? 0 : first; k < leaves.size(); ++k) {
    if (suits(may_be_shared_on_gpu(k, LoopKind::gpu_threads))) {
      positions.insert(positions.end(), leaves[k].reduces ? 2 : 1, k);
    }
  }
  if (positions.empty()) return;
  size_t position = choose_.among(positions);
  if (!extent_of(data(), loop(position)) || choose_.chance(35)) {
    const int count = choose_.among({2, 3, 4, 8, 32, 6, 64, 40});
    const bool by_parts = choose_.chance(30) || (is_associative_scan() && leaves[position].reduces);
    direct(fmt::format("{}({}, {})", by_parts ? "split_parts" : "split", loop_text(position), count),
           [&](const Stage& stage) {
             by_parts ? stage.split_parts(loop(position), count) : stage.split(loop(position), count);
           });
    if (!by_parts && position + 1 < leaves.size()) ++position;
  }
  mark_for_gpu(LoopKind::gpu_threads, position);

  // A neighbour too.
  const size_t other = choose_.chance(50) ? position + 1 : position - 1;
  if (other < first || other >= leaves.size() || std::min(other, position) < attached || !choose_.chance(60)) return;
  const int reducing = (leaves[other].reduces ? 1 : 0) + (leaves[position].reduces ? 1 : 0);
  const int most_reducing = data().formula.is<Formula::Scan>() ? 0 : data().formula.is<Formula::Scatter>() ? 2 : 1;
  if (suits(reducing <= most_reducing && extent_of(data(), loop(other)).value_or(99) <= 16 &&
            may_be_shared_on_gpu(other, LoopKind::gpu_threads))) {
    mark_for_gpu(LoopKind::gpu_threads, other);
  }
}

void RandomDirective::give_to_gpu(const Tensor& tensor) {
  tensor_ = tensor;
  if (data().is_inlined() || data().is_input() || data().formula.is_of_recurrence() || choose_.chance(3)) return;
  is_blind_ = choose_.chance(2);
  const auto is_inside = [&](LoopKind kind) {
    const auto is_of_kind = [&](const LoopLevel& level) { return view_.loop_at(level).kind == kind; };
    return std::ranges::any_of(view_.levels_around(tensor_), is_of_kind);
  };
  if (!suits(!is_inside(LoopKind::gpu_threads))) return;
  // A stage inside a loop of the host may have blocks of its own.
  const bool may_have_blocks =
      view_.levels_around(tensor_).empty() || (data().storage.scope != "shared" && choose_.chance(20));
  if (suits(!is_inside(LoopKind::gpu_blocks) && may_have_blocks) && choose_.chance(85)) give_to_blocks();
  give_to_threads();
}

Recipe random_recipe_for_gpu(uint64_t seed) {
  constexpr size_t most_stages = 16, choices_for_each = 24;
  const auto needs_cpu = [](Recipe recipe) {
    RandomProgram program;
    define_graph(program, recipe.stages);
    return std::ranges::any_of(Schedule(program.outputs).tensors(), [](const Tensor& tensor) {
      const auto calls = [](const Expr& e) { return e->has_call; };
      return tensor->formula.is<Formula::Extern>() || std::ranges::any_of(tensor->formula.expressions(), calls);
    });
  };
  std::mt19937_64 bits(seed);
  Recipe recipe = random_recipe(bits());
  while (needs_cpu(recipe)) recipe = random_recipe(bits());
  recipe.gpu_loops.resize(most_stages, Tape(choices_for_each));
  for (Tape& tape : recipe.gpu_loops) std::ranges::generate(tape, std::ref(bits));
  return recipe;
}

void give_loops_to_gpu(RandomProgram& program, std::vector<Tape>& tapes) {
  if (tapes.empty()) return;
  const std::vector<Tensor> stages = program.schedule.tensors();
  for (size_t next = 0; const Tensor& stage : std::views::reverse(stages)) {
    if (!program.variables.contains(stage)) continue;
    Tape tape = tapes[next++ % tapes.size()];
    Choices choose(tape);
    RandomDirective(program, choose).give_to_gpu(stage);
  }
}

}  // namespace taut::fuzz
