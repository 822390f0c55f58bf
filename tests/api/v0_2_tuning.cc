// <taut/tune.h> and <taut/boxes.h>, which release 0.2 adds.
#include "expect.h"

using namespace taut;

int main() {
  const Tensor x = placeholder({6}, DType::i32, "x");
  const Tensor y = compute({5}, [&](Expr i) { return x(i) + x(i + 1); }, "y");
  Schedule s({y});
  TuneProgress last;
  const auto watch = [&](const TuneProgress& progress) {
    last = progress;
    return progress.trials + progress.pruned < 2;
  };
  tune(s, {x, y}, {array<int32_t>({6}, {1, 2, 3, 4, 5, 6})},
       {.seconds = 5, .threads = 1, .progress = watch, .cached = false, .seed = 1, .quiet = true});
  expect(last.seconds > 0 && last.best_seconds <= last.automatic_seconds);
  expect(is_refused([] { import_tuning("no such file"); }) && is_refused([] { export_tuning("no such folder/file"); }));
  Schedule kept({y});
  auto_schedule(kept, {.tuned = true, .threads = 1});

  const Box box{.begin = {2}, .end = {4}};
  expect(InputBounds({y}, {x}).needs(box)[0][0].end == std::vector<int64_t>{5});
  const BoxKernel kernel = build_for_boxes(s, {x}, {2}, {.threads = 1});
  const TensorWindow part{array<int32_t>({3}, {30, 40, 50}), kernel.needs(box)[0][0].begin};
  expect(holds(constant(kernel.run(box, {{part}})[0]), {70, 90}));
}
