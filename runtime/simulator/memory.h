// The memory of one launch on the simulated device, which finds the accesses that a GPU might get wrong.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

namespace taut::detail {

// Zeros that take no memory until they are touched.
template <class T>
using LazyZeros = std::unique_ptr<T, decltype(&std::free)>;
template <class T>
LazyZeros<T> lazy_zeros(int64_t count) {
  void* memory = std::calloc(count + 1, sizeof(T));
  if (memory == nullptr) throw std::bad_alloc();
  return {static_cast<T*>(memory), std::free};
}

struct SimulatedBuffer {
  std::string name;
  char* data;  // Null if it is in shared memory.
  int64_t bytes, element_bytes;
  bool is_written;  // By this launch. Otherwise no access can race.
  int64_t shared_offset = 0;
  uint8_t* has_value = nullptr;  // If it began with nothing, a flag at the offset of each element.
};

enum class MemoryUse : uint8_t { load, store, atomic, start_copy, finish_copy };

// A place in one of the buffers.
struct SimulatedPlace {
  char* data = nullptr;  // Null after a fault.
  uint64_t address = 0;  // As the hardware would see it, for counting.
  bool is_shared = false;
};

class SimulatedMemory {
 public:
  SimulatedMemory(std::vector<SimulatedBuffer> buffers, int64_t shared_bytes);

  // Blocks run one after another, and the threads of one each run from one barrier to the next.
  void begin_block(int64_t block);
  void pass_barrier();  // Or the end of the block.

  // `value` is what a store will write.
  SimulatedPlace access(MemoryUse use, int thread, uint64_t address, int64_t bytes, int64_t alignment,
                        const void* value = nullptr);
  uint64_t address_of(size_t buffer) const;

  // The first, as in "thread 3 of block 0 reads A[5], which ...". Empty if there is none.
  std::string fault;

 private:
  // Who last wrote an element and read it, and when. Time counts the barriers and the blocks so far.
  struct History {
    uint32_t written, read;
    uint16_t writer, reader;
    uint16_t buffer;  // Whose value it holds. Shared memory serves one after another.
    bool is_arriving;
  };
  struct Access;

  bool may_overlap(const Access& access, uint32_t then, uint16_t other) const;
  bool check_element(const Access& access, History& history, bool changes_nothing);
  bool fail(const Access& access, const std::string& why);
  std::string describe(const Access& access, const std::string& why) const;
  std::string describe(uint32_t then, uint16_t other) const;

  std::vector<SimulatedBuffer> buffers_;
  std::vector<LazyZeros<History>> histories_;  // One for each element of each global buffer that is written.
  std::vector<char> shared_;
  int64_t shared_grain_ = 8;  // The smallest of its elements.
  std::vector<History> shared_history_;
  std::string unwritten_read_;
  int64_t block_ = 0;
  uint32_t now_ = 0, block_start_ = 0;
};

}  // namespace taut::detail
