// What release 0.2 adds to targets, build options, reports and operators.
#include <taut/explain.h>

#include "expect.h"

using namespace taut;

namespace {

void targets() {
  const Target target = find_target();
  const Instructions instructions{.fma = true,
                                  .gather = false,
                                  .narrowest_masked_element = 4,
                                  .dot_8bit = false,
                                  .dot_16bit = true,
                                  .dot_bf16 = false};
  const Caches caches{.line_bytes = 64, .l1_bytes = 1 << 15, .l2_bytes = 1 << 19, .l3_bytes = 1 << 24};
  Target other = target;
  other.instructions = instructions;
  other.caches = caches;
  expect(target.device == Device::cpu && target.instructions.narrowest_masked_element > 0);
  expect(target.caches.line_bytes > 0 && target.caches.l1_bytes > 0 && other.instructions.fma);
}

// Each element of the result sums all of `squares`, which is computed again for each.
void reports() {
  const Tensor squares = compute({8}, [](Expr i) { return i * i; }, "squares");
  const Axis k = reduce_axis(8);
  const Tensor sums = compute({16}, [&](Expr i) { return sum(squares(k) + i, {k}); }, "sums");
  const Schedule s({sums});
  s[squares].compute_at(s[sums], sums.axis(0), Location::named("the directive"));

  const std::vector<WorkWarning> warnings = explain(s).warnings;
  expect(warnings.size() == 1);
  const WorkWarning& warning = warnings[0];
  expect(warning.tensor.same_as(squares) && warning.factor == 16 && warning.place.text() == "the directive");
  expect(!warning.cause.empty() && !warning.hint.empty());
  expect(verify_bounds(s).out_of_operations == 0);

  const Array result({16}, DType::i64);
  build(s, {sums}, {.bounds = BoundOptions{}})(result);
  expect(result.values<int64_t>()[1] == 148);
}

void attributes() {
  const Expr n = size_var("n");
  const Tensor wide = op::broadcast_to(placeholder({3}, DType::f32), {n, 3});
  const std::vector<Expr> shape = attribute_exprs(wide, "shape");
  expect(shape.size() == 2 && shape[0].same_as(n) && shape[1].as_int() == 3);
  expect(is_refused([&] { attribute_exprs(wide, "axis", Location::current()); }));
}

void fast_models() {
  const Tensor x = placeholder({4}, DType::f32, "x");
  const std::vector<Tensor> y = graph::optimize({op::pow(x, 2)}, {.cpu = "", .winograd = false}, Location::current());
  Schedule s(y);
  auto_schedule(s, {.cached = true});
  const Kernel kernel = build(s, {x, y[0]}, {.profiled = true, .cached = true});
  kernel(Array({4}, DType::f32), Array({4}, DType::f32));
  const StageTime stage = kernel.stage_times().at(0);
  expect(stage.name == y[0].name() && stage.place.is_cpp() && stage.seconds > 0);
  expect(stage.operations >= 4 && stage.bytes == 32);
}

}  // namespace

int main() {
  fast_models();
  targets();
  reports();
  attributes();
}
