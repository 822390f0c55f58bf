// Arrays in a GPU's memory. Each is made, filled and freed in the order of one stream.
#include <array>

#include "runtime/array.h"
#include "runtime/gpu/streams.h"
#include "runtime/strides.h"

namespace taut {
namespace detail {
namespace {

Array allocate_on(const StreamRef& stream, const std::vector<int64_t>& shape, DType type, Location where) {
  const int64_t bytes = bytes_of("the array", shape, type, where);
  const std::shared_ptr<void> memory(
      stream->allocate(bytes, "the array " + describe_array(type, shape), where), [stream](void* done) {
        give_back(stream->gpu, [&](const cuda::Driver& driver) { driver.free(done, stream->handle); });
      });
  View view = view_of("the array", memory.get(), shape, type, where);
  view.gpu = static_cast<int8_t>(stream->gpu.number);
  return wrap_view(view, memory);
}

// A view comes with its gaps, which the CPU then closes.
Array downloaded(const Array& array, const StreamData& stream, Location where) {
  const int64_t width = byte_size(array.dtype());
  const Span span = array.is_dense() ? Span{0, array.size()} : span_of(*array.shared());
  const Array all = allocate_array({span.length}, array.dtype(), where);
  stream.copy_out(all.data(), static_cast<char*>(array.data()) - (span.before_first * width), all->bytes, where);
  const Array same = Array::wrap_strided(static_cast<char*>(all.data()) + (span.before_first * width), array.shape(),
                                         array.strides(), array.dtype(), all->owner, where);
  return same.is_dense() ? same : copy_of(same, where);
}

}  // namespace

Array allocate_on_gpu(const std::vector<int64_t>& shape, DType type, Location where) {
  const StreamRef stream = stream_for({}, where);
  const cuda::InContext in_context(stream->gpu, where);
  const Array array = allocate_on(stream, shape, type, where);
  stream->clear(array.data(), array->bytes, where);
  return array;
}

}  // namespace detail

using namespace detail;

Device Array::device() const { return shared()->is_on_gpu() ? Device::cuda : Device::cpu; }

Array Array::to(Device device, Location where) const {
  if (device != Device::cuda && !shared()->is_on_gpu()) return copy_of(*this, where);
  const StreamRef stream = stream_for(std::array<const View*, 1>{shared().get()}, where);
  const cuda::InContext in_context(stream->gpu, where);
  if (device != Device::cuda) return downloaded(*this, *stream, where);
  if (!is_dense()) return to(Device::cpu, where).to(device, where);

  const Array copy = allocate_on(stream, shape(), dtype(), where);
  const cuda::Driver& driver = stream->gpu.driver;
  if (!shared()->is_on_gpu()) {
    stream->copy_in(copy.data(), data(), copy->bytes, where);
    stream->wait(where);  // The caller may then change its array, even if that is pinned.
  } else if (copy->bytes > 0) {
    require(driver, driver.copy_within(copy.data(), data(), copy->bytes, stream->handle), "copy on the GPU", where);
  }
  return copy;
}

}  // namespace taut
