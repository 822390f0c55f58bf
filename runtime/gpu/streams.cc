#include "runtime/gpu/streams.h"

#include <taut/gpu.h>

#include <utility>

namespace taut {
namespace detail {
namespace {

thread_local const Stream* current_stream = nullptr;

}  // namespace

StreamRef stream_for(std::span<const View* const> arrays, Location where) {
  if (current_stream == nullptr) return std::make_shared<const StreamData>(gpu_of(arrays, {}, where), nullptr, where);
  gpu_of(arrays, current_stream->gpu(), where);
  return current_stream->shared();
}

}  // namespace detail

using namespace detail;

Stream Stream::create(int gpu, Location where) {
  auto stream = std::make_unique<StreamData>(gpu, nullptr, where);
  const cuda::Driver& driver = stream->gpu.driver;
  const cuda::InContext in_context(stream->gpu, where);
  require(driver, driver.create_stream(&stream->handle, cuda::non_blocking), "make a stream", where);
  return Stream(StreamRef(stream.release(), [](const StreamData* done) {
    give_back(done->gpu, [&](const cuda::Driver& its) { its.destroy_stream(done->handle); });
    delete done;
  }));
}

Stream Stream::wrap(void* handle, int gpu, Location where) {
  return Stream(std::make_shared<const StreamData>(gpu, handle, where));
}

void* Stream::handle() const { return shared()->handle; }
int Stream::gpu() const { return shared()->gpu.number; }

void Stream::wait(Location where) const {
  const cuda::InContext in_context(shared()->gpu, where);
  shared()->wait(where);
}

// The event may go at once, since the driver keeps what a stream still waits for.
void Stream::follow(const Stream& other, Location where) const {
  const cuda::Driver& driver = shared()->gpu.driver;
  const auto check = [&](cuda::Result result) { require(driver, result, "order two streams", where); };
  const cuda::InContext in_others_context(other->gpu, where);
  void* made = nullptr;
  check(driver.create_event(&made, cuda::without_timing));
  const std::unique_ptr<void, decltype(driver.destroy_event)> event(made, driver.destroy_event);
  check(driver.record_event(event.get(), other.handle()));
  const cuda::InContext in_own_context(shared()->gpu, where);
  check(driver.await_event(handle(), event.get(), 0));
}

OnStream::OnStream(const Stream& stream) : stream_(stream.shared()), outer_(std::exchange(current_stream, &stream_)) {}
OnStream::~OnStream() { current_stream = outer_; }

}  // namespace taut
