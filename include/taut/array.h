#pragma once

#include <taut/expr.h>
#include <taut/target.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

// From <dlpack/dlpack.h>, which has the second since version 1.0.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

#pragma GCC visibility push(default)
namespace taut {

/// Data that a Kernel reads or writes. Copies share their storage.
class Array : public detail::Handle<const detail::ArrayData> {
 public:
  using Handle::Handle;
  /// Dense, row-major, zeroed, and aligned to 64 bytes.
  Array(const Shape& shape, DType type, Location where = Location::current());
  /// The same in a device's memory.
  Array(const Shape& shape, DType type, Device device, Location where = Location::current());

  /// A view of the caller's memory, which must be aligned to one element. `owner` is kept alive with it.
  static Array wrap(void* data, const Shape& shape, DType type, std::shared_ptr<void> owner = {},
                    Location where = Location::current());
  /// The same with any strides, counted in elements. `data` is the element whose indices are all 0.
  static Array wrap_strided(void* data, const std::vector<int64_t>& shape, const std::vector<int64_t>& strides,
                            DType type, std::shared_ptr<void> owner = {}, Location where = Location::current());
  /// A view of a CPU's or a GPU's tensor. The last copy calls its deleter. If it is refused, it stays the caller's.
  static Array from_dlpack(DLManagedTensor* tensor, Location where = Location::current());
  /// A view of this array, which keeps the storage alive until its deleter is called.
  [[nodiscard]] DLManagedTensor* to_dlpack() const;
  /// The same two for DLPack 1, whose tensors say whether they are read-only.
  static Array from_dlpack_versioned(DLManagedTensorVersioned* tensor, Location where = Location::current());
  [[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned() const;

  /// A view of the indices from `begin` up to but without `end` along one axis.
  [[nodiscard]] Array crop(int64_t axis, int64_t begin, int64_t end, Location where = Location::current()) const;
  /// A view that no kernel takes as an output.
  [[nodiscard]] Array as_read_only() const;
  /// The same elements in a new array, which is dense and may be written.
  [[nodiscard]] Array copy(Location where = Location::current()) const;
  /// A dense copy in a device's memory. A copy to the CPU waits for the work before it on its stream.
  [[nodiscard]] Array to(Device device, Location where = Location::current()) const;

  /// Whose memory it is in: `cpu` or `cuda`.
  Device device() const;
  /// The extents, outermost first.
  const std::vector<int64_t>& shape() const;
  /// The elements between neighbours along each axis.
  const std::vector<int64_t>& strides() const;
  /// Whether the elements lie in row-major order, with no gaps.
  bool is_dense() const;
  bool is_read_only() const;
  /// The type of the elements.
  DType dtype() const;
  /// The number of elements.
  int64_t size() const;
  /// The address of the first element.
  void* data() const;

  /// The elements of a dense array. `uint16_t` also views the bits of f16 and bf16, and `uint8_t` those of booleans.
  /// A read-only array needs a const type.
  template <class T>
  std::span<T> values(Location where = Location::current()) const {
    return {static_cast<T*>(data_as(dtype_of<T>(), std::is_const_v<T>, where)), static_cast<size_t>(size())};
  }

 private:
  void* data_as(DType type, bool is_const, Location where) const;
};

}  // namespace taut
#pragma GCC visibility pop
