#include "tests/fuzz/directives.h"

#include <fmt/ostream.h>

#include "tests/support/differential.h"

namespace taut::fuzz {

void RandomDirective::apply() {
  using Self = RandomDirective;
  using Draw = void (Self::*)();
  // With their weights. One that seldom suits needs a greater weight to be made as often.
  static constexpr auto menu = std::to_array<std::pair<Draw, int>>({
      {&Self::split, 18},
      {&Self::compute_at, 22},
      {&Self::reorder, 10},
      {&Self::fuse, 8},
      {&Self::tile, 3},
      {&Self::vectorize, 9},
      {&Self::unroll, 3},
      {&Self::parallel, 4},
      {&Self::compute_inline, 4},
      {&Self::compute_root, 1},
      {&Self::store, 12},
      {&Self::cache_read, 5},
      {&Self::pack, 2},
      {&Self::precompute, 14},
      {&Self::cache_write, 4},
      {&Self::rfactor, 5},
      {&Self::lay_out, 6},
      {&Self::limit_storage, 1},
      {&Self::declare_scope, 1},
      {&Self::prefetch, 1},
      {&Self::stream_stores, 6},
      {&Self::tile_in_registers, 6},
      {&Self::clone_in, 6},
      {&Self::tensorize, 10},
      {&Self::ring_buffer, 10},
      {&Self::copy_with, 4},
      {&Self::stage_through_engine, 3},
      {&Self::stage_in_shared_memory, 14},
  });
  const auto suits_device = [&](Draw draw) {
    constexpr std::array for_cpu{&Self::parallel,  &Self::prefetch,  &Self::stream_stores,
                                 &Self::tensorize, &Self::copy_with, &Self::stage_through_engine};
    return program_.device == Device::cpu ? draw != &Self::stage_in_shared_memory
                                          : std::ranges::count(for_cpu, draw) == 0;
  };
  // These would move or mark the loops that an intrinsic or an engine replaces.
  const auto undoes_a_call = [](Draw draw) {
    constexpr std::array all{&Self::reorder,           &Self::fuse,          &Self::tile,        &Self::vectorize,
                             &Self::tile_in_registers, &Self::stream_stores, &Self::cache_write, &Self::rfactor};
    return std::ranges::count(all, draw) > 0;
  };
  std::vector<Draw> draws;
  for (const auto& [draw, weight] : menu) draws.insert(draws.end(), suits_device(draw) ? weight : 0, draw);

  is_blind_ = choose_.chance(4);
  for (int attempt = 0; attempt < 12 && !has_called_; ++attempt) {
    const Draw draw = choose_.among(draws);
    const bool names_an_input = is_blind_ && !program_.inputs.empty() && choose_.chance(10);
    tensor_ = choose_.among(names_an_input ? program_.inputs : program_.stages);
    const bool has_a_call = data().tensorized || data().storage.engine;
    const bool is_fixed = data().is_input() || data().formula.is_of_recurrence();
    if (suits(!data().is_inlined() && !is_fixed && !(has_a_call && undoes_a_call(draw)))) (this->*draw)();
  }
}

void RandomDirective::attempt(const std::string& text, const std::function<Tensor()>& call) {
  has_called_ = true;
  ++program_.calls;
  const Schedule before = s_;
  try {
    if (const Tensor added = call(); added.defined()) {
      program_.declare(program_.stages.emplace_back(added), text);
    } else {
      program_.script += "  " + text + ";\n";
    }
  } catch (const Error& error) {
    ++program_.refused_calls;
    program_.script += "  EXPECT_REFUSED(" + text + ");\n";
    if (test::is_internal(error)) program_.fault = error.what();
    if (fmt::to_string(fmt::streamed(before)) != fmt::to_string(fmt::streamed(s_))) {
      program_.fault = "a refused call changed the schedule: " + text;
    }
  }
}

void RandomDirective::direct(const std::string& text, const std::function<void(const Stage&)>& call) {
  attempt(stage_text(tensor_) + "." + text, [&] {
    call(s_[tensor_]);
    return Tensor();
  });
}

std::optional<size_t> RandomDirective::any_loop(const std::function<bool(size_t position)>& is_suitable) {
  std::vector<size_t> positions;
  for (size_t position = 0; position < data().leaves.size(); ++position) {
    const bool is_serial = data().leaves[position].kind == detail::LoopKind::serial;
    if (suits(is_serial && !view_.is_replaced_by_a_call({tensor_, position + 1}) && is_suitable(position))) {
      positions.push_back(position);
    }
  }
  return positions.empty() ? std::nullopt : std::optional(choose_.among(positions));
}

int RandomDirective::any_factor() {
  return is_blind_ ? choose_.between(-1, 40) : choose_.among({2, 2, 3, 3, 4, 4, 5, 8, 1, 7, 16});
}

void apply_directives(RandomProgram& program, std::vector<Tape>& tapes) {
  program.schedule = Schedule(program.outputs);
  program.script += "  Schedule s(" + program.braced(program.outputs) + ");\n";
  const std::vector<Tensor> read = program.schedule.tensors();
  std::erase_if(program.inputs, [&](const Tensor& input) { return !detail::contains(read, input); });
  for (Tape& tape : tapes) {
    Choices choose(tape);
    RandomDirective(program, choose).apply();
  }
}

}  // namespace taut::fuzz
