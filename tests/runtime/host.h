// What a host may do to its process and its threads. The tests and the soak share it.
#pragma once

#include <sys/wait.h>
#include <taut/runtime.h>
#include <taut/taut.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cfenv>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace taut::test {

// Floating-point settings, made as a host makes them and not through the code under test.
struct FloatMode {
  const char* name;
  int rounding = FE_TONEAREST;
  bool flushes_to_zero = false;
  int traps = 0;

  void apply() const {
    std::fesetenv(FE_DFL_ENV);
    std::fesetround(rounding);
    feenableexcept(traps);
#ifdef __x86_64__
    if (flushes_to_zero) _mm_setcsr(_mm_getcsr() | 0x8040);
#else
    if (flushes_to_zero) __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | (1 << 24));
#endif
  }

  // Whether this thread's arithmetic shows these settings.
  bool is_in_force() const {
    if (std::fegetround() != rounding || fegetexcept() != traps) return false;
    if (traps != 0) return true;
    const volatile float tiny = 1e-38F;
    const volatile float half = tiny / 2;
    return (half == 0) == flushes_to_zero;
  }
};

inline constexpr FloatMode default_mode{"the defaults"};
inline constexpr auto float_modes = std::to_array<FloatMode>({
    {"rounding up", FE_UPWARD},
    {"rounding down", FE_DOWNWARD},
    {"rounding toward zero", FE_TOWARDZERO},
    {"flush to zero", FE_TONEAREST, true},
    {"traps", FE_TONEAREST, false, FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW},
    default_mode,
});

// ThreadSanitizer ends a child that starts a thread, if the parent had several.
#ifdef __SANITIZE_THREAD__
inline constexpr bool children_may_start_threads = false;
#else
inline constexpr bool children_may_start_threads = true;
#endif

// Keeps this process's kernels and builds on the calling thread.
inline void do_without_workers() {
  setenv("TAUT_NUM_THREADS", "1", 1);
  taut_set_parallel_for(
      [](void* /*host*/, int64_t begin, int64_t end, TautLoopBody body, void* closure) { body(closure, begin, end); },
      nullptr);
}

// Starts a child that runs `check`. A child that hangs is ended by an alarm.
inline pid_t fork_to(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(60);
  if (!children_may_start_threads) do_without_workers();
  try {
    _exit(check() ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

inline bool has_passed(pid_t child) {
  int status = 0;
  return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

// A program whose bits show any change of the settings: its constants are inexact, and half of its inputs are
// subnormal. The stage in the middle takes scratch memory on each thread.
struct Thirds {
  enum class Loops : uint8_t { serial, parallel, nested };
  static constexpr int64_t rows = 16, columns = 96;

  static Kernel build(Loops loops) {
    const Expr n = size_var("n");
    const Tensor a = placeholder({rows, n}, DType::f32, "A");
    const Tensor third = compute({rows, n}, [&](Expr i, Expr j) { return a(i, j) * (cast(DType::f32, 1) / 3); });
    const Tensor b = compute({rows, n}, [&](Expr i, Expr j) { return third(i, j) / 0.7 + third(i, n - 1 - j); });
    const Schedule s({b});
    s[third].compute_at(s[b], b.axis(0));
    if (loops != Loops::serial) s[b].parallel(b.axis(0));
    if (loops == Loops::nested) s[b].parallel(b.axis(1));
    return taut::build(s, {a, b});
  }

  // Each seed has inputs of its own. The right outputs are worked out here, under the default settings.
  explicit Thirds(int seed) {
    for (int64_t k = 0; k < rows * columns; ++k) {
      input.push_back(static_cast<float>(k + 1 + (10'000 * seed)) * (k / columns % 2 == 0 ? 0.37F : 1e-44F));
    }
    for (int64_t k = 0; k < rows * columns; ++k) {
      const int64_t mirrored = (k / columns * columns) + (columns - 1 - (k % columns));
      expected.push_back((input[k] * (1.0F / 3) / 0.7F) + (input[mirrored] * (1.0F / 3)));
    }
  }

  bool is_computed_by(const Kernel& kernel, const Array& in = Array({rows, columns}, DType::f32),
                      const Array& out = Array({rows, columns}, DType::f32)) const {
    std::memcpy(in.data(), input.data(), input.size() * sizeof(float));
    std::memset(out.data(), 0xff, expected.size() * sizeof(float));
    kernel(in, out);
    return std::memcmp(out.data(), expected.data(), expected.size() * sizeof(float)) == 0;
  }

  std::vector<float> input, expected;
};

}  // namespace taut::test
