// On x86 this asks the CPU itself. GCC's __builtin_cpu_supports would be shorter, but it answers no to everything on a
// CPU that is neither Intel's nor AMD's, such as Hygon's or Zhaoxin's.
#include "runtime/cpu.h"

#include <algorithm>
#include <array>
#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace taut::detail {
namespace {

// The words in which a system lists its features: answers of x86's cpuid, and what Linux tells an Arm process.
enum class FeatureWord : uint8_t {
  leaf1_ecx,
  leaf7_ebx,
  leaf7_ecx,
  leaf7_edx,
  leaf7_1_eax,
  extended1_ecx,
  hwcap,
  hwcap2
};

// The bits of x86's XCR0 which say that the operating system saves those registers when it switches threads.
constexpr uint32_t ymm_registers = 0b0000'0110, zmm_registers = 0b1110'0110;

struct CpuFeature {
  std::string_view name;
  FeatureWord word;
  int bit;
  uint32_t registers = 0;
};

constexpr auto cpu_features = std::to_array<CpuFeature>({
    {"sse3", FeatureWord::leaf1_ecx, 0},
    {"ssse3", FeatureWord::leaf1_ecx, 9},
    {"sse4.1", FeatureWord::leaf1_ecx, 19},
    {"sse4.2", FeatureWord::leaf1_ecx, 20},
    {"popcnt", FeatureWord::leaf1_ecx, 23},
    {"avx", FeatureWord::leaf1_ecx, 28, ymm_registers},
    {"avx2", FeatureWord::leaf7_ebx, 5, ymm_registers},
    {"fma", FeatureWord::leaf1_ecx, 12, ymm_registers},
    {"f16c", FeatureWord::leaf1_ecx, 29, ymm_registers},
    {"bmi", FeatureWord::leaf7_ebx, 3},
    {"bmi2", FeatureWord::leaf7_ebx, 8},
    {"lzcnt", FeatureWord::extended1_ecx, 5},
    {"movbe", FeatureWord::leaf1_ecx, 22},
    {"gfni", FeatureWord::leaf7_ecx, 8},
    {"avxvnni", FeatureWord::leaf7_1_eax, 4, ymm_registers},
    {"avx512f", FeatureWord::leaf7_ebx, 16, zmm_registers},
    {"avx512bw", FeatureWord::leaf7_ebx, 30, zmm_registers},
    {"avx512cd", FeatureWord::leaf7_ebx, 28, zmm_registers},
    {"avx512dq", FeatureWord::leaf7_ebx, 17, zmm_registers},
    {"avx512vl", FeatureWord::leaf7_ebx, 31, zmm_registers},
    {"avx512vbmi", FeatureWord::leaf7_ecx, 1, zmm_registers},
    {"avx512vbmi2", FeatureWord::leaf7_ecx, 6, zmm_registers},
    {"avx512vnni", FeatureWord::leaf7_ecx, 11, zmm_registers},
    {"avx512fp16", FeatureWord::leaf7_edx, 23, zmm_registers},
    {"avx512bf16", FeatureWord::leaf7_1_eax, 5, zmm_registers},
    {"fullfp16", FeatureWord::hwcap, 10},
    {"dotprod", FeatureWord::hwcap, 20},
    {"sve", FeatureWord::hwcap, 22},
    {"sve2", FeatureWord::hwcap2, 1},
    {"i8mm", FeatureWord::hwcap2, 13},
    {"bf16", FeatureWord::hwcap2, 14},
});

constexpr auto cpu_feature_names = [] {
  std::array<std::string_view, cpu_features.size()> names;
  std::ranges::transform(cpu_features, names.begin(), &CpuFeature::name);
  return names;
}();

#ifdef __x86_64__

struct CpuidAnswer {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// All zeros for a leaf that the CPU lacks.
CpuidAnswer ask_cpuid(unsigned leaf, unsigned subleaf = 0) {
  CpuidAnswer answer;
  __get_cpuid_count(leaf, subleaf, &answer.eax, &answer.ebx, &answer.ecx, &answer.edx);
  return answer;
}

// The answers are kept, because in a virtual machine each takes microseconds.
uint64_t read_word(FeatureWord word) {
  static const CpuidAnswer leaf1 = ask_cpuid(1), leaf7 = ask_cpuid(7), extended1 = ask_cpuid(0x8000'0001);
  static const CpuidAnswer leaf7_1 = leaf7.eax >= 1 ? ask_cpuid(7, 1) : CpuidAnswer();
  switch (word) {
    case FeatureWord::leaf1_ecx: return leaf1.ecx;
    case FeatureWord::leaf7_ebx: return leaf7.ebx;
    case FeatureWord::leaf7_ecx: return leaf7.ecx;
    case FeatureWord::leaf7_edx: return leaf7.edx;
    case FeatureWord::leaf7_1_eax: return leaf7_1.eax;
    case FeatureWord::extended1_ecx: return extended1.ecx;
    case FeatureWord::hwcap:
    case FeatureWord::hwcap2: break;
  }
  return 0;
}

uint32_t saved_registers() {
  if ((read_word(FeatureWord::leaf1_ecx) & bit_OSXSAVE) == 0) return 0;  // Then xgetbv is an illegal instruction.
  uint32_t low = 0, high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

#else

uint64_t read_word(FeatureWord word) {
  if (word == FeatureWord::hwcap) return getauxval(AT_HWCAP);
  return word == FeatureWord::hwcap2 ? getauxval(AT_HWCAP2) : 0;
}

// Linux lists no Arm feature whose registers it does not save, so none asks for any.
uint32_t saved_registers() { return 0; }

#endif

}  // namespace

constinit const std::span<const std::string_view> checked_features = cpu_feature_names;

bool cpu_has(std::string_view feature) {
  const auto* found = std::ranges::find(cpu_features, feature, &CpuFeature::name);
  if (found == cpu_features.end()) return false;
  const bool is_listed = ((read_word(found->word) >> found->bit) & 1) != 0;
  return is_listed && (saved_registers() & found->registers) == found->registers;
}

}  // namespace taut::detail
