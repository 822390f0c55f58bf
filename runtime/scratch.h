// Memory for a kernel's intermediate buffers.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

namespace taut::detail {

// Keeps its blocks between calls, because fresh pages cost more than most stages do. It never has more blocks than
// were once in use at the same time. Many threads may use it at once.
class ScratchPool {
 public:
  // Gives null if there is no memory. The alignment is a power of two.
  void* acquire(int64_t bytes, int64_t alignment);
  void release(void* memory);

  int64_t bytes_held() const;

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  struct Block {
    std::unique_ptr<void, Free> memory;
    int64_t bytes, alignment;
    bool in_use;
  };

  mutable std::mutex mutex_;
  std::vector<Block> blocks_;  // Smallest first.
};

// A large buffer then misses the TLB far less. Only pages that lie wholly inside it are asked for, so none is wasted.
void prefer_huge_pages(void* memory, size_t bytes);

}  // namespace taut::detail
