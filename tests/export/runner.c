// Runs an exported kernel in a process of its own, on arrays in files, and exits with its status.
//
//   runner LIBRARY FUNCTION FILE...
//
// If ODD_FLOATS is set, the caller rounds toward zero and flushes subnormal numbers to zero.
// A file has the code and bits of its type, its rank and its extents, all as int64_t. Its elements start at byte 512.
#include <dlfcn.h>
#include <dlpack/dlpack.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { most_files = 8, broken = 100 };
typedef int Kernel(DLTensor*, DLTensor*, DLTensor*, DLTensor*, DLTensor*, DLTensor*, DLTensor*, DLTensor*);

#ifdef __x86_64__
enum { odd_floats = 0xffc0, exception_flags = 0x3f };
static unsigned float_settings(void) { return __builtin_ia32_stmxcsr() & ~exception_flags; }
static void set_float_settings(unsigned settings) { __builtin_ia32_ldmxcsr(settings); }
#else
enum { odd_floats = 7 << 22 };
static unsigned float_settings(void) { return __builtin_aarch64_get_fpcr(); }
static void set_float_settings(unsigned settings) { __builtin_aarch64_set_fpcr(settings); }
#endif

int main(int count, char** words) {
  if (count < 3 || count > 3 + most_files) return broken;
  void* library = dlopen(words[1], RTLD_NOW);
  Kernel* kernel = library ? (Kernel*)dlsym(library, words[2]) : NULL;
  if (!kernel) return puts(dlerror()), broken;

  DLTensor t[most_files];
  for (int i = 0; i < count - 3; ++i) {
    const int file = open(words[3 + i], O_RDWR);
    int64_t* head = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (head == MAP_FAILED) return broken;
    t[i] = (DLTensor){head, {kDLCPU, 0}, head[2], {head[0], head[1], 1}, head + 3, NULL, 512};
  }
  if (getenv("ODD_FLOATS")) set_float_settings(odd_floats);
  const unsigned settings = float_settings();
  // On both architectures a function ignores the arguments that it does not take.
  const int status = kernel(t, t + 1, t + 2, t + 3, t + 4, t + 5, t + 6, t + 7);
  puts(((const char* (*)(void))dlsym(library, "taut_last_error"))());
  return float_settings() == settings ? status : broken;
}
