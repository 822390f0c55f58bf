#include "runtime/scratch.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>

#include "runtime/fork.h"

namespace taut::detail {

void prefer_huge_pages(void* memory, size_t bytes) {
  constexpr size_t huge_page = size_t{2} << 20;
  if (std::align(huge_page, huge_page, memory, bytes) == nullptr) return;
  madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);  // It is a hint, which the system may refuse.
}

// Takes the smallest free block that fits. If none does, a new block replaces the largest free one, so that a kernel
// that is called on ever larger arrays does not pile up the blocks that it has outgrown.
void* ScratchPool::acquire(int64_t bytes, int64_t alignment) try {
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  auto outgrown = blocks_.end();
  for (auto block = blocks_.begin(); block != blocks_.end(); ++block) {
    if (block->in_use) continue;
    if (block->bytes >= bytes && block->alignment >= alignment) {
      block->in_use = true;
      return block->memory.get();
    }
    outgrown = block;
  }
  if (outgrown != blocks_.end()) {
    alignment = std::max(alignment, outgrown->alignment);  // So that the new block also serves the old one's users.
    bytes = std::max(bytes, outgrown->bytes);
    blocks_.erase(outgrown);
  }

  // aligned_alloc takes only multiples of the alignment.
  bytes = (std::max<int64_t>(bytes, 1) + alignment - 1) / alignment * alignment;
  void* memory = std::aligned_alloc(alignment, bytes);
  if (memory == nullptr) return nullptr;
  prefer_huge_pages(memory, bytes);
  blocks_.insert(std::ranges::upper_bound(blocks_, bytes, {}, &Block::bytes),
                 {.memory = {memory, Free{}}, .bytes = bytes, .alignment = alignment, .in_use = true});
  return memory;
} catch (const std::bad_alloc&) {
  return nullptr;
}

void ScratchPool::release(void* memory) {
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  const auto block = std::ranges::find(blocks_, memory, [](const Block& held) { return held.memory.get(); });
  if (block != blocks_.end()) block->in_use = false;
}

int64_t ScratchPool::bytes_held() const {
  const NoFork no_fork;
  const std::scoped_lock lock(mutex_);
  int64_t bytes = 0;
  for (const Block& block : blocks_) bytes += block.bytes;
  return bytes;
}

}  // namespace taut::detail
