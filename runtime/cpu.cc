#include "runtime/cpu.h"

#include <sys/auxv.h>

namespace taut::detail {

bool cpu_has(std::string_view feature) {
#ifdef __x86_64__
  __builtin_cpu_init();  // A kernel may be called before the constructor that does this.
#define TAUT_ASK(name) \
  if (feature == (name)) return __builtin_cpu_supports(name);
  TAUT_X86_FEATURES(TAUT_ASK)
#else
#define TAUT_ASK(name, word, bit) \
  if (feature == (name)) return (getauxval(word) & (bit)) != 0;
  TAUT_ARM_FEATURES(TAUT_ASK)
#endif
  return false;
}

}  // namespace taut::detail
