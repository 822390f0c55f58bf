#include "runtime/device_call.h"

#include <bit>

#include "runtime/limits.h"

namespace taut::detail {

TautStatus DeviceCall::attempt(TautCall& call, const auto& action) noexcept {
  try {
    action();
  } catch (...) {
    call.fail([&] { error_ = std::current_exception(); });
  }
  return call.status();
}

void DeviceCall::run(TautCall& call, TautEntry entry, const TautArray* arguments, const TautArray* constants) {
  call.device = this;
  if (entry(&call, arguments, constants, nullptr) == 0) attempt(call, [&] { take_failure(call); });
  release(record_);
  if (error_) std::rethrow_exception(error_);
  if (call.failed) call.raise(where_);
}

// An exported kernel has its messages as text, and any other has their numbers.
void DeviceCall::take_failure(TautCall& call) {
  if (record_ == nullptr) return;
  FailureRecord record{};
  read(&record, record_, sizeof record);
  if (record.label == nullptr) return;
  std::vector<std::string> details;
  for (const int64_t detail : std::span(record.details).first(record.detail_count)) {
    const bool is_unsigned = details.size() < 64 && (record.unsigned_details >> details.size()) % 2 == 1;
    details.push_back(is_unsigned ? std::to_string(std::bit_cast<uint64_t>(detail)) : std::to_string(detail));
  }
  call.fail([&] {
    if (call.kernel.failures.empty()) {
      call.failure = fill_in(*static_cast<const char* const*>(record.label), details);
    } else {
      call.check = call.kernel.failures.at(*static_cast<const int64_t*>(record.label));
      call.details = details;
    }
  });
}

void* DeviceCall::scratch_or_null(TautCall& call, int64_t bytes, const char* name) noexcept {
  void* memory = nullptr;
  if (!call.failed) attempt(call, [&] { memory = acquire(bytes, name); });
  return memory;
}

void* DeviceCall::constant_or_null(TautCall& call, const void* data, int64_t bytes) noexcept {
  void* memory = nullptr;
  attempt(call, [&] { memory = constant(data, bytes); });
  return memory;
}

TautStatus DeviceCall::try_launch(TautCall& call, const TautLaunch& kernel, int64_t blocks,
                                  const int64_t* words) noexcept {
  return attempt(call, [&] {
    if (blocks > max_launch_blocks) {
      refuse(where_, {.cause = kernel.stage + (" has " + std::to_string(blocks)) + " blocks, and a GPU takes at most " +
                               std::to_string(max_launch_blocks),
                      .hint = "give each block more of the work"});
    }
    if (kernel.may_fail != 0 && record_ == nullptr) {
      record_ = acquire(sizeof(FailureRecord), "the record of a failed check");
      clear(record_, sizeof(FailureRecord));
    }
    if (blocks > 0) launch(kernel, blocks, record_, words);
  });
}

TautStatus DeviceCall::try_read(TautCall& call, void* to, const void* from, int64_t bytes) noexcept {
  return attempt(call, [&] {
    take_failure(call);
    if (!call.failed) read(to, from, bytes);
  });
}

TautStatus DeviceCall::try_forget(TautCall& call, const void* data, int64_t bytes) noexcept {
  return attempt(call, [&] { forget(data, bytes); });
}

void DeviceCall::end_stage(TautCall& call, int64_t stage) noexcept {
  attempt(call, [&] { finish_stage(call.kernel.counters[stage]); });
}

}  // namespace taut::detail

void* taut_constant_on_device(TautCall* call, const void* data, int64_t bytes) noexcept {
  return call->device->constant_or_null(*call, data, bytes);
}

TautStatus taut_launch(TautCall* call, const TautLaunch* kernel, int64_t blocks, const int64_t* words) noexcept {
  return call->device->try_launch(*call, *kernel, blocks, words);
}

TautStatus taut_read_device(TautCall* call, void* to, const void* from, int64_t bytes) noexcept {
  return call->device->try_read(*call, to, from, bytes);
}

TautStatus taut_forget_contents(TautCall* call, const void* data, int64_t bytes) noexcept {
  return call->device->try_forget(*call, data, bytes);
}
