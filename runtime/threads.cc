#include "runtime/threads.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <thread>

#include "runtime/cpu_quota.h"

namespace taut::detail {
namespace {

// As much as a program's first thread usually has, which is what LLVM expects. Only the pages in use take memory.
constexpr size_t worker_stack_bytes = size_t{8} << 20;

using CpuMask = std::array<cpu_set_t, 8>;  // Linux supports 8,192 CPUs, and one set holds 1,024.

// The mask of the process's first thread. The calling thread's would not do, since a host may pin each of its own.
std::optional<CpuMask> process_affinity() {
  CpuMask mask{};
  if (sched_getaffinity(getpid(), sizeof mask, mask.data()) != 0) return std::nullopt;
  return mask;
}

// A signal that is sent to the process belongs to the host's threads. A fault, or a profiler's tick, is the worker's
// own.
sigset_t signals_for_the_host() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT, SIGPROF}) sigdelset(&signals, own);
  return signals;
}

}  // namespace

int available_cpus() {
  const std::optional<CpuMask> mask = process_affinity();
  const int allowed =
      mask ? CPU_COUNT_S(sizeof *mask, mask->data()) : static_cast<int>(std::thread::hardware_concurrency());
  if (allowed <= 1) return 1;
  return static_cast<int>(std::min<int64_t>(allowed, cpu_quota().value_or(allowed)));
}

bool start_worker_thread(void* (*function)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, worker_stack_bytes);

  // A thread is born with its creator's blocked signals.
  const sigset_t blocked = signals_for_the_host();
  sigset_t callers;
  pthread_sigmask(SIG_SETMASK, &blocked, &callers);
  pthread_t thread;
  const bool is_started = pthread_create(&thread, &attributes, function, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, nullptr);
  pthread_attr_destroy(&attributes);
  if (!is_started) return false;

  // Neither of these matters to a result, so a sandbox may refuse them.
  if (const std::optional<CpuMask> mask = process_affinity()) {
    pthread_setaffinity_np(thread, sizeof *mask, mask->data());
  }
  pthread_setname_np(thread, "taut");
  pthread_detach(thread);
  return true;
}

}  // namespace taut::detail
