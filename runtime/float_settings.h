// Each thread has floating-point settings of its own: a rounding mode, whether tiny numbers are flushed to zero, and
// which exceptions trap. A host may change them, and so does loading a library that was linked with -ffast-math.
// Taut computes with IEEE's defaults whatever they are, so that a result depends on neither the caller nor the thread.
//
// <cfenv> cannot see flush-to-zero, and saving its whole environment costs several times a small kernel's call. So this
// reads the control registers, and writes them only if they differ from the defaults.
#pragma once

#include <cstdint>

namespace taut::detail {

// The control registers. A default-constructed one holds the defaults.
struct FloatSettings {
#ifdef __x86_64__
  static constexpr uint32_t sse_flags = 0x3f;  // The exceptions that have happened, which are not settings.

  uint32_t sse = 0x1f80;  // MXCSR.
  uint16_t x87 = 0x37f;   // The C library takes its rounding mode from here, as when it prints a number.

  static FloatSettings of_this_thread() {
    FloatSettings present;
    asm volatile("stmxcsr %0; fnstcw %1" : "=m"(present.sse), "=m"(present.x87) : : "memory");
    return present;
  }
  bool are_default() const { return (sse & ~sse_flags) == FloatSettings().sse && x87 == FloatSettings().x87; }
  // An x87 exception that is still flagged would trap once it is unmasked, so the flags are cleared first.
  void apply() const { asm volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(sse), "m"(x87) : "memory"); }
#else
  uint64_t fpcr = 0;

  static FloatSettings of_this_thread() {
    FloatSettings present;
    asm volatile("mrs %0, fpcr" : "=r"(present.fpcr) : : "memory");
    return present;
  }
  bool are_default() const { return fpcr == 0; }
  void apply() const { asm volatile("msr fpcr, %0" : : "r"(fpcr) : "memory"); }
#endif
};

// While one lives, this thread rounds to nearest, keeps subnormal numbers and traps nothing. They nest.
class DefaultFloatSettings {
 public:
  DefaultFloatSettings() {
    if (!callers_.are_default()) FloatSettings().apply();
  }
  DefaultFloatSettings(const DefaultFloatSettings&) = delete;
  DefaultFloatSettings& operator=(const DefaultFloatSettings&) = delete;
  ~DefaultFloatSettings() {
    if (!callers_.are_default()) callers_.apply();
  }

 private:
  const FloatSettings callers_ = FloatSettings::of_this_thread();
};

}  // namespace taut::detail
