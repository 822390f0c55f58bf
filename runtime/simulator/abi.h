// Between the simulated device and the code that it runs. That is the very code that becomes PTX, but with a call in
// the place of each access to memory and of each instruction that only a GPU has. Each thread is a coroutine.
#pragma once

#include <array>
#include <cstdint>

namespace taut::detail {

// The addresses that the code computes with say which buffer they came from, however far it strays. Buffer 0 is the
// record of a failure. Then come the arguments, and then the buffers in shared memory.
inline constexpr int buffer_address_bits = 50;
constexpr uint64_t simulated_address(uint64_t buffer) { return ((2 * buffer) + 1) << (buffer_address_bits - 1); }

// Why a thread has stopped.
enum class ThreadStop : uint8_t {
  finished,
  barrier,
  shuffle_down,  // Its registers have the operands of a WarpCall, and get the results.
  load_2_matrices,
  load_4_matrices,
  load_2_transposed_matrices,
  load_4_transposed_matrices,
  multiply_f16,
  multiply_bf16,
  multiply_i8,
};

}  // namespace taut::detail

extern "C" {

struct TautThread {
  int32_t block, thread;
  std::array<uint32_t, 10> registers;
};

struct TautSimulatedBuffer {
  int64_t element_bytes, is_written;
  const char* name;  // These three are of a buffer in shared memory.
  int64_t shared_offset, bytes;
};

struct TautSimulatedCode {
  void* (*start)(TautThread* thread, const int64_t* arguments);  // Both run until the thread stops.
  void (*resume)(void* frame);
  int64_t site_count;  // Each instruction that calls one of the functions below has a number.
  int64_t buffer_count;
  const TautSimulatedBuffer* buffers;  // Without the record.
};

void* taut_simulate_frame(TautThread* thread, int64_t bytes) noexcept;
void taut_simulate_stop(TautThread* thread, int64_t site, int64_t reason) noexcept;

// These give where the bytes really are. After a fault they give null, and the thread must finish.
void* taut_simulate_load(TautThread* thread, int64_t site, uint64_t address, int64_t bytes, int64_t alignment) noexcept;
void* taut_simulate_atomic(TautThread* thread, int64_t site, uint64_t address, int64_t bytes,
                           int64_t alignment) noexcept;
// The value is in the thread's registers.
void* taut_simulate_store(TautThread* thread, int64_t site, uint64_t address, int64_t bytes,
                          int64_t alignment) noexcept;
// An asynchronous copy, which has this site and the next.
void* taut_simulate_copy(TautThread* thread, int64_t site, uint64_t to, uint64_t from, int64_t bytes) noexcept;
void* taut_simulate_local(TautThread* thread, const char* name, char* buffer, int64_t buffer_bytes, char* address,
                          int64_t bytes) noexcept;

void taut_simulate_commit(TautThread* thread) noexcept;
void taut_simulate_wait(TautThread* thread, int64_t pending) noexcept;
}
