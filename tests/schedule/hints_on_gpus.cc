// The hints for blocks, threads and the memories of a GPU.
#include "runtime/limits.h"
#include "tests/schedule/hint_cases.h"

namespace taut::test {
namespace {

Tensor total_of(std::span<const Tensor> terms) {
  return compute({8}, [&](const Expr& i) {
    Expr total = terms[0](i);
    for (const Tensor& term : terms.subspan(1)) total = total + term(i);
    return total;
  });
}

// D copies B, and each of its blocks holds a row of B.
void hold_rows_of(HintGraph& g, const Expr& length, bool at_root) {
  const Tensor a = placeholder({8, length}, DType::f32, "A"), b = plus_one(a, "B"), d = copy_of(b, "D");
  g.start_anew({a, d});
  g.s[d].gpu_blocks(d.axis(0));
  if (!at_root) g.s[b].compute_at(g.s[d], d.axis(0)).gpu_threads(g.s[b].split(b.axis(1), 32).second);
}

std::vector<HintCase> hints_on_gpu_loops() {
  return {
      {"BlocksInsideThreads", "reorder them, so that blocks are outside threads",
       [](HintGraph& g, bool follow) {
         g.s[g.c].gpu_threads(g.i).gpu_blocks(g.j);
         if (follow) g.s[g.c].reorder({g.j, g.i});
       }},
      {"ThreadsApart", "reorder the loops, so that those of one kind are neighbours",
       [](HintGraph& g, bool follow) {
         g.s[g.c].gpu_threads(g.i).gpu_threads(g.k);
         if (follow) g.s[g.c].reorder({g.j, g.i});
       }},
      {"ThreadsOnTwoReductionLoops", "fuse the two, and mark the fused loop",
       [](HintGraph& g, bool follow) {
         const auto [outer, inner] = g.s[g.c].split(g.k, 2);
         follow ? g.s[g.c].gpu_threads(g.s[g.c].fuse({outer, inner})) : g.s[g.c].gpu_threads(outer).gpu_threads(inner);
       }},
      {"BlocksOnAReductionLoop", "use rfactor, and mark the partial's first axis",
       [](HintGraph& g, bool follow) {
         const Stage stage = follow ? g.s[g.s.rfactor(g.c, g.k)] : g.s[g.c];
         stage.gpu_blocks(follow ? stage.axis(0) : g.k);
       }},
      {"TooManyThreads", "split it, and give only the inner loop to threads",
       [](HintGraph& g, bool follow) {
         const Tensor a = placeholder({2048}, DType::f32, "A"), b = plus_one(a, "B");
         g.start_anew({a, b});
         g.s[b].gpu_threads(follow ? g.s[b].split(b.axis(0), 256).second : b.axis(0));
       }},
      {"TooManyTensorsInALaunch", "compute parts of it in stages of their own",
       [](HintGraph& g, bool follow) {
         std::vector<Tensor> all(detail::max_launch_arguments);
         for (Tensor& term : all) term = placeholder({8}, DType::f32);
         const std::span terms(all);
         all.push_back(follow ? total_of(std::array{total_of(terms.first(100)), total_of(terms.subspan(100))})
                              : total_of(terms));
         g.start_anew(all);
       }},
  };
}

std::vector<HintCase> hints_on_gpu_memory() {
  return {
      {"SharedOutsideTheBlocks", "compute it at the innermost gpu_blocks of its reader, and give it gpu_threads",
       [](HintGraph& g, bool follow) {
         const Tensor cache = g.s.cache_read(g.b, "shared", {g.c});
         g.s[g.c].gpu_blocks(g.i);
         if (follow) g.s[cache].compute_at(g.s[g.c], g.i).gpu_threads(cache.axis(1));
       }},
      {"SharedInsideTheThreads", "compute it outside the gpu_threads of its reader, and give it threads of its own",
       [](HintGraph& g, bool follow) {
         const Stage cache = g.s[g.s.cache_read(g.b, "shared", {g.c})];
         cache.compute_at(g.s[g.c].gpu_blocks(g.i).gpu_threads(g.j), follow ? g.i : g.j);
         if (follow) cache.gpu_threads(cache.axis(1));
       }},
      {"LocalForAllThreads",
       "give it and its readers the same threads and unroll their other loops, compute it inside the threads, or use "
       "the scope \"shared\"",
       [](HintGraph& g, bool follow) {
         const Stage cache = g.s[g.s.cache_read(g.b, follow ? "shared" : "local", {g.c})];
         cache.compute_at(g.s[g.c].gpu_blocks(g.i).gpu_threads(g.j), g.i).gpu_threads(cache.axis(0));
       }},
      {"UnboundedInABlock", "compute it at root, or at a loop that reads a fixed number of its elements",
       [](HintGraph& g, bool follow) { hold_rows_of(g, size_var("n"), follow); }},
      {"TooLargeForABlock", "compute it in smaller tiles, or at root",
       [](HintGraph& g, bool follow) { hold_rows_of(g, 1 << 20, follow); }},
  };
}

std::vector<HintCase> hints_on_what_only_a_cpu_has() {
  return {
      {"ParallelOnAGpu", "use gpu_blocks or gpu_threads",
       [](HintGraph& g, bool follow) { follow ? g.s[g.c].gpu_blocks(g.i) : g.s[g.c].parallel(g.i); }},
      {"PrefetchOnAGpu", "give a cache_read in \"shared\" threads and a ring_buffer instead",
       [](HintGraph& g, bool follow) {
         g.s[g.d].gpu_blocks(g.d.axis(0));
         if (!follow) g.s[g.d].prefetch(g.c, g.d.axis(1), 1);
         if (!follow) return;
         const Stage cache = g.s[g.s.cache_read(g.c, "shared", {g.d})];
         cache.compute_at(g.s[g.d], g.d.axis(1)).gpu_threads(cache.axis(1)).ring_buffer(2);
       }},
      {"StreamOnAGpu", "drop this directive",
       [](HintGraph& g, bool follow) {
         g.s[g.d].vectorize(g.d.axis(1));
         if (!follow) g.s[g.d].stream_stores();
       }},
      {"CallOnAGpu", "define it with compute, or build the stages round it as two kernels",
       [](HintGraph& g, bool follow) {
         const auto root = [&](const Expr& i) {
           return follow ? sqrt(g.a(i, i)) : call_extern(DType::f32, "sqrtf", {g.a(i, i)});
         };
         g.start_anew({g.a, compute({8}, root)});
       }},
  };
}

}  // namespace

std::vector<HintCase> hints_on_gpus() {
  std::vector<HintCase> cases = hints_on_gpu_loops();
  std::ranges::copy(hints_on_gpu_memory(), std::back_inserter(cases));
  std::ranges::copy(hints_on_what_only_a_cpu_has(), std::back_inserter(cases));
  for (HintCase& one : cases) one.device = Device::cuda;
  return cases;
}

}  // namespace taut::test
