// No result depends on the floating-point settings that a thread has, or had.
#include <taut/runtime.h>

#include <thread>

#include "tests/runtime/host.h"
#include "tests/runtime/loops.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

// Runs `check` under each mode in turn, which it must leave as it was.
void expect_under_every_mode(const std::function<bool()>& check) {
  for (const FloatMode& mode : float_modes) {
    mode.apply();
    const bool has_held = check(), is_kept = mode.is_in_force();
    default_mode.apply();
    EXPECT_TRUE(has_held) << mode.name;
    EXPECT_TRUE(is_kept) << mode.name;
  }
}

TEST(FloatSettings, EveryThreadOfALoopHasTheDefaultsWhateverAnEarlierLoopLeft) {
  expect_under_every_mode([] {
    std::atomic<int> with_defaults = 0;
    const std::thread::id caller = std::this_thread::get_id();
    on_each_of(4, [&] {
      if (default_mode.is_in_force()) ++with_defaults;
      if (std::this_thread::get_id() != caller) float_modes[0].apply();
    });
    return with_defaults == 4;
  });
}

TEST(FloatSettings, AKernelGivesTheSameBitsUnderAny) {
  const Thirds thirds(0);
  for (const auto loops : {Thirds::Loops::serial, Thirds::Loops::parallel, Thirds::Loops::nested}) {
    const Kernel kernel = Thirds::build(loops);
    expect_under_every_mode([&] { return thirds.is_computed_by(kernel); });
  }
}

TEST(FloatSettings, AKernelGivesTheSameBitsOnTheThreadsOfAHook) {
  const TautParallelFor on_odd_threads = [](void* /*host*/, int64_t begin, int64_t end, TautLoopBody body,
                                            void* closure) {
    on_host_threads(static_cast<int>(end - begin), [&](int i) {
      const FloatMode& mode = float_modes[i % float_modes.size()];
      mode.apply();
      body(closure, begin + i, begin + i + 1);
      EXPECT_TRUE(mode.is_in_force()) << mode.name;
    });
  };
  const Kernel kernel = Thirds::build(Thirds::Loops::parallel);
  taut_set_parallel_for(on_odd_threads, nullptr);
  EXPECT_TRUE(Thirds(0).is_computed_by(kernel));
  taut_set_parallel_for(nullptr, nullptr);
}

TEST(FloatSettings, AFailedCallGivesTheCallersBack) {
  const Tensor a = placeholder({1}, DType::i32, "A");
  const Tensor b = compute({1}, [&](Expr i) { return require(a(i) > 0, a(i), "not positive"); });
  const Kernel kernel = build(Schedule({b}), {a, b});
  expect_under_every_mode([&] {
    return static_cast<bool>(is_refused([&] { kernel(Array({1}, DType::i32), Array({1}, DType::i32)); }, {"positive"}));
  });
}

// Each of these constants is rounded, overflows or is subnormal, either when it is written or when it is folded.
Kernel constants_kernel() {
  using enum DType;
  const Tensor x = placeholder({1}, f64, "x");
  const Tensor all = compute({12}, [&](Expr i) {
    const Expr one = cast(f32, 1), tiny = cast(f64, 5e-324);
    const Tuple values{one / 3,         cast(f64, 1) / 3,      one * 0.1,     cast(f16, 0.1),
                       cast(bf16, 0.7), cast(f32, 16'777'217), one * 1e-40,   tiny * 3,
                       x(0) + tiny,     one * 3e38 * 10,       sqrt(one * 2), cast(f64, (int64_t{1} << 53) + 1)};
    Expr chosen = cast(f64, 0);
    for (int64_t k = 0; const Expr& value : values) chosen = select(i == k++, cast(f64, value), chosen);
    return chosen;
  });
  return build(Schedule({all}), {x, all});
}

TEST(FloatSettings, ABuildFoldsTheSameConstantsUnderAny) {
  constexpr std::array<double, 12> expected{1.0F / 3, 1.0 / 3,  0.1F,   0x1.998p-4, 0x1.66p-1,      0x1p24,
                                            1e-40F,   1.5e-323, 5e-324, INFINITY,   0x1.6a09e6p+0F, 0x1p53};
  expect_under_every_mode([&] {
    const Array out({12}, DType::f64);
    constants_kernel()(Array({1}, DType::f64), out);
    return std::ranges::equal(out.values<double>(), expected, {}, std::bit_cast<uint64_t, double>,
                              std::bit_cast<uint64_t, double>);
  });
}

// Operators work out constants of their own, such as the reciprocal of a count.
TEST(FloatSettings, OperatorsAndTheirAutomaticScheduleGiveTheSameCodeUnderAny) {
  const auto code = [] {
    const Tensor x = placeholder({7, 49}, DType::f32, "x");
    const Tensor y = op::reduce_mean(op::softmax(op::gelu(x), 1), {1});
    Schedule s({y});
    auto_schedule(s);
    return printed(lower(s, {x, y})) + build(s, {x, y}).assembly();
  };
  const std::string by_default = code();
  expect_under_every_mode([&] { return code() == by_default; });
}

}  // namespace
}  // namespace taut::test
