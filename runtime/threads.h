// What the operating system offers: CPUs, and threads to run on them.
#pragma once

namespace taut::detail {

// How many CPUs this process can keep busy: those of its affinity mask, or fewer under a container's quota.
int available_cpus();

// Runs `function(argument)` on a new thread that nobody joins. False if the system has no thread to give.
bool start_worker_thread(void* (*function)(void*), void* argument);

}  // namespace taut::detail
