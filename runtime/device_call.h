// One call of a kernel, on a GPU or on the simulated device. The host plan runs on the CPU, and hands its work over.
#pragma once

#include <exception>
#include <span>

#include "runtime/call.h"

namespace taut::detail {

// What the first thread that fails a check leaves in the device's memory. From then on no thread starts any work.
struct FailureRecord {
  static constexpr size_t most_details = 125;

  const void* label;  // The address of its word in the host's table, or null.
  int64_t detail_count;
  uint64_t unsigned_details;      // A bit for each of the first 64.
  int64_t details[most_details];  // NOLINT(modernize-avoid-c-arrays): compiled code writes it.
};

class DeviceCall {
 public:
  explicit DeviceCall(Location where) : where_(where) {}
  DeviceCall(const DeviceCall&) = delete;
  DeviceCall& operator=(const DeviceCall&) = delete;
  virtual ~DeviceCall() = default;

  // Runs the host plan, and throws if it fails. It waits for the device only if a launch may have failed.
  void run(TautCall& call, TautEntry entry, const TautArray* arguments, const TautArray* constants);

  // For the functions of runtime/abi.h. What goes wrong fails the call.
  void* scratch_or_null(TautCall& call, int64_t bytes, const char* name) noexcept;
  void* constant_or_null(TautCall& call, const void* data, int64_t bytes) noexcept;
  TautStatus try_launch(TautCall& call, const TautLaunch& kernel, int64_t blocks, const int64_t* words) noexcept;
  TautStatus try_read(TautCall& call, void* to, const void* from, int64_t bytes) noexcept;
  TautStatus try_forget(TautCall& call, const void* data, int64_t bytes) noexcept;
  void end_stage(TautCall& call, int64_t stage) noexcept;
  // It may be null.
  virtual void release(void* memory) noexcept = 0;

 protected:
  // These throw an Error. Work may go on after they return, but in the order of the calls.
  virtual void* acquire(int64_t bytes, const char* name) = 0;
  virtual void* constant(const void* data, int64_t bytes) = 0;
  virtual void clear(void* memory, int64_t bytes) = 0;
  virtual void launch(const TautLaunch& kernel, int64_t blocks, void* record, const int64_t* words) = 0;
  virtual void forget(const void* /*data*/, int64_t /*bytes*/) {}
  // These two wait for that work.
  virtual void read(void* to, const void* from, int64_t bytes) = 0;
  virtual void finish_stage(StageCounters& counters) = 0;

  const Location where_;

 private:
  TautStatus attempt(TautCall& call, const auto& action) noexcept;
  void take_failure(TautCall& call);

  void* record_ = nullptr;  // Once a launch may have failed.
  std::exception_ptr error_;
};

}  // namespace taut::detail
