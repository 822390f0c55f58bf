// The instructions that an exported kernel may use beyond the oldest CPU of its architecture: those that the runtime
// can ask this CPU about. The names are LLVM's.
#pragma once

#include <string_view>

// clang-format off
#define TAUT_X86_FEATURES(X) \
  X("sse3") X("ssse3") X("sse4.1") X("sse4.2") X("popcnt") X("avx") X("avx2") X("fma") X("f16c") X("bmi") X("bmi2") \
  X("lzcnt") X("movbe") X("gfni") X("avxvnni") X("avx512f") X("avx512bw") X("avx512cd") X("avx512dq") X("avx512vl") \
  X("avx512vbmi") X("avx512vbmi2") X("avx512vnni") X("avx512fp16")

#define TAUT_ARM_FEATURES(X) \
  X("fullfp16", AT_HWCAP, HWCAP_ASIMDHP) X("dotprod", AT_HWCAP, HWCAP_ASIMDDP) X("sve", AT_HWCAP, HWCAP_SVE) \
  X("sve2", AT_HWCAP2, HWCAP2_SVE2) X("i8mm", AT_HWCAP2, HWCAP2_I8MM)
// clang-format on

namespace taut::detail {

#define TAUT_FEATURE_NAME(name, ...) name,
inline constexpr std::string_view checked_features[] = {TAUT_X86_FEATURES(TAUT_FEATURE_NAME)
                                                            TAUT_ARM_FEATURES(TAUT_FEATURE_NAME)};
#undef TAUT_FEATURE_NAME

// Whether the CPU and the operating system both support it. False for a name that is not listed.
bool cpu_has(std::string_view feature);

}  // namespace taut::detail
