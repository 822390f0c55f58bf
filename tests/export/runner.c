// Runs an exported kernel in a process of its own, on arrays in files, and exits with its status.
//
//   runner LIBRARY FUNCTION FILE...
//
// A file has the code and bits of its type, its rank and its extents, all as int64_t. Its elements start at byte 512.
#include <dlfcn.h>
#include <dlpack/dlpack.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { most_files = 8, broken = 100 };
typedef int Kernel(DLTensor*, DLTensor*, DLTensor*, DLTensor*, DLTensor*, DLTensor*, DLTensor*, DLTensor*);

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
  // On both architectures a function ignores the arguments that it does not take.
  const int status = kernel(t, t + 1, t + 2, t + 3, t + 4, t + 5, t + 6, t + 7);
  puts(((const char* (*)(void))dlsym(library, "taut_last_error"))());
  return status;
}
