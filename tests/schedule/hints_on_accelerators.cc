// The hints for intrinsics, copy engines and rings.
#include "tests/schedule/hint_cases.h"
#include "tests/support/intrinsics.h"

namespace taut::test {
namespace {

Intrinsic adding_one(int64_t elements) {
  const Tensor x = placeholder({elements}, DType::f32, "x");
  return evaluated_intrinsic(plus_one(x, "add_one"), {x});
}

// Gives the inner loop of a split of the last axis to an intrinsic of 4 elements.
Axis tensorize_rows(const HintGraph& g, const Tensor& tensor, int64_t factor = 4) {
  const Axis inner = g.s[tensor].split(g.s[tensor].axis(tensor.rank() - 1), factor).second;
  g.s[tensor].tensorize(inner, adding_one(4));
  return inner;
}

std::vector<HintCase> hints_on_tiles() {
  return {
      {"TensorizedAndThenSplit", "call tensorize after the directives that make its loops",
       [](HintGraph& g, bool follow) {
         if (!follow) g.s[g.b].tensorize(g.b.axis(1), adding_one(4));
         const Axis inner = g.s[g.b].split(g.b.axis(1), 4).second;
         if (follow) g.s[g.b].tensorize(inner, adding_one(4));
       }},
      {"PrefetchInsideATile", "mark only the loops around the tile, and make none of them a vector",
       [](HintGraph& g, bool follow) {
         const Axis inner = tensorize_rows(g, g.b);
         g.s[g.b].unroll(g.b.axis(0));
         if (!follow) g.s[g.b].prefetch(g.a, inner, 1);
       }},
      {"StageInsideATile", "compute A.local at a loop outside i1_inner",
       [](HintGraph& g, bool follow) {
         const Axis inner = tensorize_rows(g, g.b);
         g.s[g.s.cache_read(g.a, "local", {g.b})].compute_at(g.s[g.b], follow ? g.b.axis(0) : inner);
       }},
      {"TileOfOtherExtents", "split the loops by the intrinsic's extents, and reorder the inner ones to be innermost",
       [](HintGraph& g, bool follow) { tensorize_rows(g, g.b, follow ? 4 : 2); }},
      {"TileThatIsNoRectangle", "make each loop of the tile from one axis, whose range does not depend on the others",
       [](HintGraph& g, bool follow) {
         const auto [outer, inner] = g.s[g.b].split(g.b.axis(1), 3);
         g.s[g.b].tensorize(follow ? inner : outer, adding_one(3));
       }},
      {"IntrinsicOfAnotherStage", "use an intrinsic whose definition is one tile of the stage's",
       [](HintGraph& g, bool follow) { tensorize_rows(g, follow ? g.b : g.d); }},
      {"TileThatReadsUnevenly",
       "a tile must read each input at even strides, as the intrinsic does, and under no condition",
       [](HintGraph& g, bool follow) {
         const Tensor halves = compute({8}, [&](Expr i) { return g.a(0, i / 2); }, "halves"), e = plus_one(halves, "E");
         g.start_anew({g.a, e});
         tensorize_rows(g, e);
         if (!follow) g.s[halves].compute_inline();
       }},
      {"TileThatIsStoredUnevenly", "tensorize a cache_write of it",
       [](HintGraph& g, bool follow) {
         g.s[g.b].storage_align(g.b.axis(0), 5, 0);
         const Stage stage = g.s[follow ? g.s.cache_write(g.b, "local") : g.b];
         stage.tensorize(stage.fuse(stage.loops()), adding_one(64));
       }},
      {"TileThatIsNeverFull", "use a smaller intrinsic",
       [](HintGraph& g, bool follow) {
         const auto largest = [](const Tensor& x) {
           const Axis k = reduce_axis(x.shape()[0]);
           return compute({}, [&] { return reduce_max(x(k), {k}); });
         };
         const Tensor a = placeholder({8}, DType::f32), x = placeholder({follow ? 8 : 16}, DType::f32), e = largest(a);
         g.start_anew({a, e});
         g.s[e].tensorize(e.reduce_axis(0), evaluated_intrinsic(largest(x), {x}));
       }},
  };
}

std::vector<HintCase> hints_on_engines_and_rings() {
  return {
      {"EngineForAReduction", "give the engine a cache_read",
       [](HintGraph& g, bool follow) {
         g.s[follow ? g.s.cache_read(g.c, "local", {g.d}) : g.c].copy_with(SimulatedCopyEngine());
       }},
      {"EngineForArithmetic", "give the engine a cache_read of a tensor that is not inlined",
       [](HintGraph& g, bool follow) {
         g.s[g.s.cache_read(g.b, "local", {g.c})].copy_with(SimulatedCopyEngine());
         if (!follow) g.s[g.b].compute_inline();
       }},
      {"StageInsideATransfer", "compute B where B.local is, or further out",
       [](HintGraph& g, bool follow) {
         const Tensor staged = g.s.cache_read(g.b, "local", {g.c});
         g.s[staged].compute_at(g.s[g.c], g.i).copy_with(SimulatedCopyEngine());
         g.s[g.b].compute_at(g.s[follow ? g.c : staged], follow ? g.i : staged.axis(0));
       }},
      {"RingAtRoot", "use compute_at to put it in a loop of its reader",
       [](HintGraph& g, bool follow) {
         g.s[g.c].ring_buffer(2);
         if (follow) g.s[g.c].compute_at(g.s[g.d], g.d.axis(0));
       }},
      {"RingAlongThreads", "split that loop, make the outer one parallel, and compute C at the inner",
       [](HintGraph& g, bool follow) {
         const auto [outer, inner] = g.s[g.d].split(g.d.axis(0), 4);
         g.s[g.c].compute_at(g.s[g.d].parallel(follow ? outer : inner), inner).ring_buffer(2);
       }},
      {"RingAheadOfItsSource", "give B a ring_buffer of at least 3, or compute it further out",
       [](HintGraph& g, bool follow) {
         g.s[g.c].compute_at(g.s[g.d], g.d.axis(0)).ring_buffer(3);
         g.s[g.b].compute_at(g.s[g.d], g.d.axis(0)).ring_buffer(follow ? 3 : 2);
       }},
  };
}

}  // namespace

std::vector<HintCase> hints_on_accelerators() {
  std::vector<HintCase> cases = hints_on_tiles();
  std::ranges::copy(hints_on_engines_and_rings(), std::back_inserter(cases));
  return cases;
}

}  // namespace taut::test
