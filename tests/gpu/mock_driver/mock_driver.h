// A CUDA driver for tests. It runs no code, and its device memory is the host's. It checks each call against what
// <cuda.h> demands, and can fail any. If MOCK_CUDA_PTX names a folder, it writes each module that it loads there.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace mock_cuda {

struct Launch {
  std::string entry;
  unsigned blocks, threads, shared_bytes;
  void* stream;
  std::vector<uint64_t> arguments;
};

struct State {
  // What it is like.
  int version = 12'040, devices = 2, architecture = 90, shared_bytes = 227 << 10;
  size_t memory_bytes = size_t{1} << 32;
  // After that many more calls, one gives the error.
  int64_t calls_until_failure = -1;
  int failure = 999;
  std::function<void(const Launch&)> on_launch;

  // What it has seen.
  std::vector<std::string> calls, violations;
  std::vector<Launch> launches;
  std::map<char*, size_t> allocations;
  std::map<void*, std::string> modules;
  std::set<void*> streams, events;
  int pushed_contexts = 0;
};

State& state();

}  // namespace mock_cuda
