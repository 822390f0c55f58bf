// The hints for where a stage is computed, for its storage and its caches, and for a program that is too large.
#include "runtime/limits.h"
#include "tests/schedule/hint_cases.h"

namespace taut::test {
namespace {

using enum DType;

Tensor reversal_of(const Tensor& source) {
  return extern_stage(source.shape(), {f32}, {source}, reverse_elements, "reversed")[0];
}

Tensor table_of_weights() { return constant(counting(f32, {8, 8}), "W"); }

std::vector<HintCase> hints_on_places() {
  return {
      {"ComputedOutsideAReader", "the legal places are root, C.i0, C.i1, C.k",
       [](HintGraph& g, bool follow) { g.s[g.b].compute_at(g.s[follow ? g.c : g.d], follow ? g.k : g.d.axis(0)); }},
      {"MapInsideLanes", "the legal places are root, C.i0; or use compute_inline",
       [](HintGraph& g, bool follow) {
         g.s[g.b].compute_at(g.s[g.c].vectorize(g.j), g.k);
         if (follow) g.s[g.b].compute_inline();
       }},
      {"ReductionInsideLanes", "the legal places are root, D.i0",
       [](HintGraph& g, bool follow) {
         g.s[g.c].compute_at(g.s[g.d].vectorize(g.d.axis(1)), g.d.axis(follow ? 0 : 1));
       }},
      {"InlinedReduction", "use compute_root or compute_at: the legal places are root, D.i0",
       [](HintGraph& g, bool follow) {
         g.s[g.d].vectorize(g.d.axis(1));
         g.s[g.c].unroll(g.k).compute_inline();
         if (follow) g.s[g.c].compute_at(g.s[g.d], g.d.axis(0));
       }},
      {"InlinedStageWithALoopDirective", "drop one of the two",
       [](HintGraph& g, bool follow) {
         g.s[g.b].compute_inline();
         if (!follow) g.s[g.b].unroll(g.b.axis(0));
       }},
      {"InlinedInputOfAnExternStage", "leave it at root",
       [](HintGraph& g, bool follow) {
         g.start_anew({g.a, reversal_of(g.b)});
         if (!follow) g.s[g.b].compute_inline();
       }},
      {"StoredInsideTheComputation", "the legal places are C.i0, C.i1",
       [](HintGraph& g, bool follow) {
         g.s[g.b].compute_at(g.s[g.c].parallel(g.i), g.j).store_at(g.s[g.c], follow ? g.i : g.k);
       }},
      {"StoredOutsideTwoParallelLoops", "store it at C.i1, or further in",
       [](HintGraph& g, bool follow) {
         g.s[g.b].compute_at(g.s[g.c].parallel(g.i).parallel(g.j), g.k).store_root();
         if (follow) g.s[g.b].store_at(g.s[g.c], g.j);
       }},
      {"PaddedWindow", "use storage_align instead, or drop one of the two",
       [](HintGraph& g, bool follow) {
         const Stage window = g.s[g.b].compute_at(g.s[g.c], g.i).store_root();
         follow ? window.storage_align(g.b.axis(0), 16, 0) : window.pad_storage(g.b.axis(1), 16);
       }},
      {"PlacedInput", "schedule a cache_read of it",
       [](HintGraph& g, bool follow) {
         g.s[follow ? g.s.cache_read(g.a, "local", {g.b}) : g.a].compute_at(g.s[g.b], g.b.axis(0));
       }},
      {"PlacedOutputThatIsRead", "schedule a cache_read of it",
       [](HintGraph& g, bool follow) {
         g.s = Schedule({g.c, g.d});
         g.arguments.push_back(g.c);
         g.s[follow ? g.s.cache_read(g.c, "local", {g.d}) : g.c].compute_at(g.s[g.d], g.d.axis(0));
       }},
      {"InlinedOutput", "drop this directive",
       [](HintGraph& g, bool follow) {
         if (!follow) g.s[g.d].compute_inline();
       }},
      {"InputAsAnOutput", "define the output as a copy of it",
       [](HintGraph& g, bool follow) { g.start_anew({g.a, follow ? copy_of(g.a, "copy") : g.a}); }},
  };
}

std::vector<HintCase> hints_on_storage() {
  return {
      {"LayoutOfAnOutput", "schedule a cache_write of it",
       [](HintGraph& g, bool follow) {
         const Tensor padded = follow ? g.s.cache_write(g.d, "local") : g.d;
         g.s[padded].pad_storage(padded.axis(1), 16);
       }},
      {"LayoutOfAnOutputThatHasNoCacheWrite", "drop this directive",
       [](HintGraph& g, bool follow) {
         g.start_anew({g.a, reversal_of(g.b)});
         if (!follow) g.s[g.arguments.back()].set_buffer_size(64);
       }},
      {"LayoutOfAnExternStage", "drop this directive, or give it to a cache_read that only other stages read",
       [](HintGraph& g, bool follow) {
         const Tensor reversed = reversal_of(g.b), last = copy_of(reversed, "last");
         g.start_anew({g.a, last});
         const Tensor padded = follow ? g.s.cache_read(reversed, "local", {last}) : reversed;
         g.s[padded].pad_storage(padded.axis(1), 16);
       }},
      {"LayoutThatIsTooLarge", "use smaller factors in storage_align and pad_storage",
       [](HintGraph& g, bool follow) {
         const int64_t multiple = follow ? 16 : int64_t{1} << 30;
         g.s[g.b].pad_storage(g.b.axis(0), multiple).pad_storage(g.b.axis(1), multiple);
       }},
      {"StreamWithoutVectors", "split its innermost axis, and vectorize the inner loop",
       [](HintGraph& g, bool follow) {
         g.s[g.d].stream_stores();
         if (follow) g.s[g.d].vectorize(g.s[g.d].split(g.d.axis(1), 4).second);
       }},
      {"StreamWhoseLanesReduce", "drop this directive",
       [](HintGraph& g, bool follow) {
         g.s[g.c].vectorize(g.k);
         if (!follow) g.s[g.c].stream_stores();
       }},
      {"StreamOfAnExternStage", "stream a stage that writes each element once",
       [](HintGraph& g, bool follow) {
         g.start_anew({g.a, reversal_of(g.b)});
         g.s[g.b].vectorize(g.b.axis(1));
         g.s[follow ? g.b : g.arguments.back()].stream_stores();
       }},
      {"BufferThatIsTooSmall", "split D.i0, and compute C at the outer loop",
       [](HintGraph& g, bool follow) {
         g.s[g.c].set_buffer_size(16);
         if (follow) g.s[g.c].compute_at(g.s[g.d], g.s[g.d].split(g.d.axis(0), 2).first);
       }},
      {"BufferThatIsTooSmallForTwoReaders", "allow it more, or compute B and all its readers inside one loop",
       [](HintGraph& g, bool follow) {
         const Tensor other = plus_one(g.b, "other"), both = op::add(g.b, other);
         g.start_anew({g.a, both});
         g.s[g.b].set_buffer_size(16);
         if (!follow) return;
         for (const Tensor& stage : {g.b, other}) g.s[stage].compute_at(g.s[both], both.axis(0));
       }},
  };
}

std::vector<HintCase> hints_on_caches() {
  return {
      {"MisspeltScope", "spell it as in cache_read or cache_write",
       [](HintGraph& g, bool follow) {
         g.s.cache_read(g.a, "local", {g.b});
         g.s.declare_scope(follow ? "local" : "lcoal", {});
       }},
      {"CacheWriteOfAnInput", "schedule a cache_read of it",
       [](HintGraph& g, bool follow) { follow ? g.s.cache_read(g.a, "local", {g.b}) : g.s.cache_write(g.a, "local"); }},
      {"CacheWriteOfInterleavedLoops", "call cache_write first, and reorder the loops of the cache",
       [](HintGraph& g, bool follow) {
         if (!follow) g.s[g.c].reorder({g.k, g.j});
         const Tensor cache = g.s.cache_write(g.c, "local");
         g.s[cache].reorder({g.k, cache.axis(1)});
       }},
      {"PrecomputedInput", "precompute what uses no placeholder, no size and no extern function",
       [](HintGraph& g, bool follow) {
         const Tensor weights = plus_one(table_of_weights(), "V");
         g.start_anew({g.a, op::add(g.a, weights)});
         g.s.precompute({follow ? weights : g.a});
       }},
      {"PrecomputedPair", "precompute a cache_read of each",
       [](HintGraph& g, bool follow) {
         const Tensor w = table_of_weights();
         const auto pair = compute_tuple({8, 8}, [&](Expr y, Expr x) { return Tuple{w(y, x), w(x, y)}; });
         const Tensor both = op::add(pair[0], pair[1]);
         g.start_anew({both});
         for (const Tensor& one : pair) g.s.precompute({follow ? g.s.cache_read(one, "local", {both}) : one});
       }},
      {"PrecomputedLayout", "leave it at root, and use pack for a layout",
       [](HintGraph& g, bool follow) {
         const Tensor weights = plus_one(table_of_weights(), "V"), product = matrix_product(g.a, weights, "product");
         g.start_anew({g.a, product});
         if (!follow) g.s[weights].pad_storage(weights.axis(1), 16);
         g.s.precompute({follow ? g.s.pack(weights, weights.axis(1), 16, {product}) : weights});
       }},
  };
}

std::vector<HintCase> hints_on_size() {
  return {
      {"AttachedTooDeeply", "attach the stages of a long chain to one loop, not each to the next",
       [](HintGraph& g, bool follow) {
         constexpr int rank = 8;
         std::vector<Tensor> chain{placeholder(std::vector<int64_t>(rank, 2), f32)};
         for (int k = 0; k < (detail::max_loop_depth / rank) + 2; ++k) chain.push_back(plus_one(chain.back(), {}));
         g.start_anew({chain.front(), chain.back()});
         for (size_t k = 1; k + 1 < chain.size(); ++k) {
           const Tensor& host = follow ? chain.back() : chain[k + 1];
           g.s[chain[k]].compute_at(g.s[host], host.axis(rank - 1));
         }
       }},
      {"TooMuchInlined", "compute some of them at root or at a loop",
       [](HintGraph& g, bool follow) {
         std::vector<Tensor> chain{placeholder({1 << 20}, u8)};
         for (int k = 19; k >= 0; --k) {
           const Tensor last = chain.back();
           chain.push_back(compute({1 << k}, [&](Expr x) { return last(2 * x) + last((2 * x) + 1); }));
         }
         g.start_anew({chain.front(), chain.back()});
         for (size_t k = 1; k + 1 < chain.size(); ++k) {
           if (!follow || k % 2 == 0) g.s[chain[k]].compute_inline();
         }
       }},
      {"TooMuchCode", "unroll less, or leave some of the stages inside it at root",
       [](HintGraph& g, bool follow) {
         const Tensor x = placeholder({2, detail::max_unrolled_statements}, f32);
         const auto many_roots = [&](const Tuple& at) {
           Expr value = x(at);
           for (int k = 0; k < detail::max_unit_nodes / detail::max_unrolled_statements; ++k) value = sqrt(value);
           return value;
         };
         const Tensor y = compute(x.shape(), many_roots);
         g.start_anew({x, y});
         g.s[y].unroll(follow ? g.s[y].split(y.axis(1), 2).second : y.axis(1));
       }},
  };
}

}  // namespace

std::vector<HintCase> hints_on_places_and_storage() {
  std::vector<HintCase> cases = hints_on_places();
  for (const auto& more : {hints_on_storage(), hints_on_caches(), hints_on_size()}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  return cases;
}

}  // namespace taut::test
