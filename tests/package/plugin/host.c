// Loads a plug-in as Python loads an extension. It is in C, so that neither libm nor libgcc_s is among its own symbols.
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char** words) {
  if (count != 2) return 2;
  if (dlsym(dlopen(NULL, RTLD_NOW), "sinf")) return puts("the host has libm, so this would show nothing"), 2;
  for (int round = 0; round < 2; ++round) {
    void* plugin = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
    int (*count_faults)(void) = plugin ? (int (*)(void))dlsym(plugin, "count_faults") : NULL;
    if (!count_faults) return puts(dlerror()), 2;
    if (count_faults() != 0) return 1;
    dlclose(plugin);
    usleep(10000);  // Taut's workers outlive the plug-in, and must not lose their code.
  }
  return 0;
}
