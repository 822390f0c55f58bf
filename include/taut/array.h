#pragma once

#include <taut/expr.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

struct DLManagedTensor;  // From <dlpack/dlpack.h>.

#pragma GCC visibility push(default)
namespace taut {

/// Dense row-major data that a Kernel reads or writes. Copies share their storage.
class Array : public detail::Handle<const detail::ArrayData> {
 public:
  using Handle::Handle;
  /// Zeroed, and aligned to 64 bytes.
  Array(const Shape& shape, DType type, Location where = Location::current());

  /// A view of the caller's memory, which must be aligned to one element. `owner` is kept alive with it.
  static Array wrap(void* data, const Shape& shape, DType type, std::shared_ptr<void> owner = {},
                    Location where = Location::current());
  /// A view of a dense row-major tensor in the CPU's memory. The last copy calls its deleter. If it is refused, it
  /// stays the caller's.
  static Array from_dlpack(DLManagedTensor* tensor, Location where = Location::current());
  /// A view of this array, which keeps the storage alive until its deleter is called.
  [[nodiscard]] DLManagedTensor* to_dlpack() const;

  /// The extents, outermost first.
  const std::vector<int64_t>& shape() const;
  /// The type of the elements.
  DType dtype() const;
  /// The number of elements.
  int64_t size() const;
  /// The address of the first element.
  void* data() const;

  /// The elements. `uint16_t` also views the bits of f16 and bf16, and `uint8_t` those of booleans.
  template <class T>
  std::span<T> values(Location where = Location::current()) const {
    return {static_cast<T*>(data_as(dtype_of<T>(), where)), static_cast<size_t>(size())};
  }

 private:
  void* data_as(DType type, Location where) const;
};

}  // namespace taut
#pragma GCC visibility pop
