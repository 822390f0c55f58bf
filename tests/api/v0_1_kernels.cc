// Expressions, tensors, schedules, bounds and kernels, as release 0.1 offers them.
#include <unordered_set>

#include "expect.h"

using namespace taut;
using enum DType;

extern "C" float doubled(float x) { return 2 * x; }

namespace {

bool is(const Expr& e, double value) {
  return holds(compute({}, [&] { return e; }), {value});
}

void types_and_expressions() {
  expect(is_float(f16) && is_float(bf16) && is_float(f64) && is_integer(i8) && is_integer(i16) && !is_integer(boolean));
  expect(is_unsigned(u8) && is_unsigned(u16) && is_unsigned(u32) && is_unsigned(u64) && byte_size(i64) == 8);
  expect(dtype_of<int>() == i32 && prints(f32));

  const Expr seven = cast(i32, 7);
  expect(seven.dtype() == i32 && seven.as_int() == 7 && seven.same_as(seven) && !Expr().defined() && prints(seven));
  expect(std::unordered_set<Expr>{seven, seven}.size() == 1);
  expect(is(((seven + 1) * 2) - (-seven / 2) + (-seven % 2) + abs(-seven), 28));
  expect(is(select((seven == 7 && seven != 8 && seven < 8 && seven <= 7) || !(seven > 0 && seven >= 0), 1, 0), 1));
  expect(is(min(seven, 3) + max(seven, 9) + clamp(seven, 0, 5), 17));
  const Expr x = cast(f32, 2.5);
  expect(is(floor(x) + ceil(x) + round(x) + pow(x, 2) + sqrt(x * x) + log(exp(x)), 18.25));
  expect(is(sin(x) + cos(x) + tanh(x) + erf(x) + sigmoid(x), 2.7077));
  expect(is(lowest(i8), -128) && is(highest(u8), 255) && is(call_extern(f32, "doubled", {x}), 5));
  expect(is_refused([&] { is(require(seven < 0, x, "{} is not negative", {seven}), 0); }));
}

void tensors() {
  const Tensor a = constant(array<int>({4}, {3, 1, 4, 1}), "A");
  expect(a.name() == "A" && a.rank() == 1 && a.dtype() == i32 && a.shape()[0].as_int() == 4 && a.result() == 0);
  expect(holds(compute({2}, [&](const std::vector<Expr>& i) { return a(i) + a({i[0] + 2}); }), {7, 2}));

  const Axis k = reduce_axis(4, "k");
  expect(k.name() == "k" && k.defined() && k.same_as(k));
  expect(is(sum(a(k), {k}, {.where = a(k) > 1, .accumulator = i64, .result = i16}), 7));
  const Axis late = reduce_axis(1, 4);
  expect(is(reduce_max(a(late), {late}), 4) && is(reduce_min(a(k), {k}), 1));
  const auto times = [](Expr state, Expr value) { return state * value; };
  for (const Algebra algebra : {Algebra::sequential, Algebra::associative, Algebra::commutative}) {
    expect(is(reduce(Reducer(1, times, algebra), a(k), {k}), 12));
  }
  const Reducer spread = Reducer::of_tuples(
      {highest(i32), lowest(i32)},
      [](const Tuple& s, const Tuple& v) { return Tuple{min(s[0], v[0]), max(s[1], v[1])}; }, Algebra::commutative,
      [](const Tuple& s) { return Tuple{s[0], s[1] - s[0]}; });
  expect(holds(compute_tuple({}, [&] { return reduce_tuple(spread, {a(k), a(k)}, {k}); })[1], {3}));

  const auto update = [&](Expr u) { return Update{.indices = {a(u) - 1}, .value = 2}; };
  expect(holds(scatter(a, {4}, update, {.combine = times, .algebra = Algebra::commutative}, "S"), {12, 1, 8, 2}));
  const ExternFunction reverse = [](const std::vector<Array>& in, const std::vector<Array>& out) {
    std::ranges::reverse_copy(in[0].values<int>(), out[0].values<int>().begin());
  };
  expect(holds(extern_stage({4}, {i32}, {a}, reverse, "E")[0], {1, 4, 1, 3}));
}

void schedules() {
  const Expr n = size_var("n");
  const Tensor a = placeholder({n, 32}, f32, "A");
  const Tensor b = compute({n, 32}, [&](Expr i, Expr j) { return a(i, j) + 1; }, "B");
  const Tensor c = compute({n, 32}, [&](Expr i, Expr j) { return b(i, j) * 2; }, "C");
  const Axis k = reduce_axis(32, "k");
  const Tensor d = compute({n}, [&](Expr i) { return sum(c(i, k), {k}); }, "D");

  std::vector<Schedule> all(6, Schedule({d}));
  {
    const Schedule& s = all[0];
    const auto [yo, xo, yi, xi] = s[c].tile(c.axis(0), c.axis(1), 2, 16, {.tail = Tail::shift});
    s[c].reorder({yi, xi}).unroll(yi).vectorize(xi).parallel(yo).stream_stores().prefetch(a, xo, 1);
    s[b].compute_at(s[c], xo).store_at(s[c], yo);
    expect(s[c].loops().size() == 4 && s[c].tensor().same_as(c) && s[c].same_as(s[c]) && prints(s));
  }
  {
    Schedule& s = all[1];
    s[b].split_parts(s[b].fuse({b.axis(0), s[b].axis(1)}), 3, {.tail = Tail::guard});
    const Tensor partial = s.rfactor(d, s[d].split(d.reduce_axis(0), 8).first);
    s[d].unroll(s[d].reduce_axis(0));
    s[s.cache_write(partial, "local")].compute_root();
  }
  all[2][b].compute_inline();
  all[2][c].compute_at(all[2][d], d.axis(0)).store_root();
  Schedule& staged = all[3];
  const Tensor cache = staged.cache_read(c, "scratch", {d});
  staged.declare_scope("scratch", {.capacity = 1024, .alignment = 32});
  staged[cache].compute_at(staged[d], d.axis(0)).keep_box().set_buffer_size(100).pad_storage(cache.axis(1), 5, 0);
  staged[cache].reorder_storage({cache.axis(0), cache.axis(1)}).storage_align(cache.axis(0), 8, 0);
  all[4].pack(a, a.axis(1), 8, {b});
  expect(all[5].tensors().size() == 4 && !auto_schedule(all[5], {.cpu = ""}).empty());

  const Bounds bounds = infer_bound(staged, {.operation_limit = 1000});
  const Region region = bounds.region(cache);
  expect(region.is_box() && region.extents()[1].as_int() == 35 && region.strides()[0].as_int() == 40);
  expect(region.allocated_elements().as_int() == 40 && prints(bounds));
  const Verification proof = verify_bounds(staged, {.operation_limit = 1'000'000});
  expect(proof.proved() && proof.proved_reads > 0 && proof.undecided.empty() && prints(proof));
  expect(verify_bounds(bounds).counterexamples.empty());
  const ExplainOptions options{.sizes = {{n, 3}}, .work_limit = 100'000, .bounds = {}};
  const Explanation explanation = explain(staged, options);
  const StageExplanation& cost = explanation.stage(cache);
  expect(cost.tensor.same_as(cache) && !cost.computed_at.empty() && cost.iterations == 3 && cost.held == 40);
  expect(cost.most_read == 32 && cost.computed == 96 && cost.read == 96 && cost.recompute_factor == 1);
  expect(!cost.sampled && !cost.depends_on_data && !cost.reasons.empty() && explanation.stages.size() == 4);
  expect(prints(explanation) && !explain_as_html(staged, options).empty());

  for (const Schedule& s : all) {
    const Array in({3, 32}, f32), out(std::vector<int64_t>{3}, f32);
    const Program program = lower(s, {a, d});
    build(s, {a, d}).run({in, out});
    expect(prints(program) && out.values<float>()[2] == 64);
  }

  const Target target = find_target();
  expect(target.lanes(f32) * 4 == target.vector_bytes && target.vector_registers > 0);
  const Kernel kernel = build(all[2], {a, d}, {.checked = true, .strict_floats = true, .cpu = target.cpu});
  std::vector<float> memory(2);
  const Array out = Array::wrap(memory.data(), {2}, f32);
  kernel(Array({2, 32}, f32), out);
  expect(memory[1] == 64 && out.shape()[0] == 2 && out.size() == 2 && out.dtype() == f32 &&
         out.data() == memory.data());
  const StageProfile last = kernel.profile().back();
  expect(last.name == "D" && last.evaluations == 2 && last.seconds >= 0);
  expect(!kernel.llvm_ir().empty() && !kernel.assembly().empty() && is_refused([&] { kernel(out); }));
}

}  // namespace

int main() {
  types_and_expressions();
  tensors();
  schedules();
}
