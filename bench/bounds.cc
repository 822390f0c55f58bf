// The hard cases of docs/bounds.md: how long infer_bound takes, and what each case holds and computes.
#include <benchmark/benchmark.h>
#include <taut/taut.h>

#include "tests/support/bound_cases.h"

namespace {

using namespace taut;

void time_inference(benchmark::State& state, const Schedule& schedule) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(infer_bound(schedule));
}

void infer_script(benchmark::State& state) {
  const Tensor src = placeholder({1, 16, 16000, 21}, DType::f16, "src");
  const Tensor dst = op::reshape(src, {1, 256000, 21});
  Schedule s({dst});
  const Tensor ub = s.cache_read(src, "local.UB", {dst});
  s[ub].storage_align(ub.axis(1), 16, 0).set_buffer_size(60000);
  const auto [h_o, h_i] = s[dst].split_parts(dst.axis(1), 16);
  const auto [ub_outer, ub_inner] = s[dst].split(h_i, 40);
  s[dst].reorder({dst.axis(0), ub_outer, h_o, ub_inner, dst.axis(2)});
  s[ub].compute_at(s[dst], ub_outer);
  time_inference(state, s);
}
BENCHMARK(infer_script)->Unit(benchmark::kMillisecond);

void infer_case(benchmark::State& state, const test::BoundCase& hard) {
  time_inference(state, hard.program(state.range(0)).schedule);
}

// The count is that of a checked kernel that runs. Labels keep the digits that counters would round away.
void footprint(benchmark::State& state, const test::BoundCase& hard) {
  const test::BoundProgram program = hard.program();
  const Kernel kernel = build(program.schedule, program.arguments, {.checked = true});
  const std::vector<Array> arrays = test::arrays_of(program);
  while (state.KeepRunning()) kernel.run(arrays);
  if (test::checksum_of(arrays.back()) != hard.checksum) return state.SkipWithError("the result is wrong");

  const Region region = infer_bound(program.schedule).region(program.producer);
  state.SetLabel(std::string(region.is_box() ? "box" : "slots") + ", holds " +
                 std::to_string(*region.allocated_elements().as_int()) + ", computes " +
                 std::to_string(kernel.profile().front().evaluations));
}

const bool registered = [] {
  for (const test::BoundCase& hard : test::bound_cases()) {
    benchmark::RegisterBenchmark(("infer/" + hard.name).c_str(), infer_case, hard)
        ->ArgName("scale")
        ->Arg(1)
        ->Arg(1000)
        ->Unit(benchmark::kMillisecond);
    benchmark::RegisterBenchmark(("footprint/" + hard.name).c_str(), footprint, hard)
        ->Iterations(1)
        ->Unit(benchmark::kMillisecond);
  }
  return true;
}();

}  // namespace
