// Arrays that are borrowed from other libraries, and lent to them.
#include "runtime/array.h"
#include "runtime/dlpack.h"

namespace taut {
namespace detail {
namespace {

template <class Managed>
Array borrow(Managed* tensor, const View& view) {
  return wrap_view(view, std::shared_ptr<Managed>(tensor, [](Managed* owned) {
                     if (owned->deleter != nullptr) owned->deleter(owned);
                   }));
}

template <class Managed>
Managed* lend(const Array& array) {
  // All that the borrower's tensor points to.
  struct Loan {
    Array array;
    std::vector<int64_t> shape, strides;
    Managed tensor = {};
  };
  // DLPack 1.2 no longer lets strides be null.
  auto* loan = new Loan{.array = array, .shape = array.shape(), .strides = array.strides()};
  loan->tensor.dl_tensor = {.data = array.data(),
                            .device = array->is_on_gpu() ? DLDevice{kDLCUDA, array->gpu} : DLDevice{kDLCPU, 0},
                            .ndim = static_cast<int>(loan->shape.size()),
                            .dtype = dlpack_type(array.dtype()),
                            .shape = loan->shape.data(),
                            .strides = loan->strides.data(),
                            .byte_offset = 0};
  loan->tensor.manager_ctx = loan;
  loan->tensor.deleter = [](Managed* self) { delete static_cast<Loan*>(self->manager_ctx); };
  return &loan->tensor;
}

}  // namespace
}  // namespace detail

Array Array::from_dlpack(DLManagedTensor* tensor, Location where) {
  const DLTensor* plain = tensor != nullptr ? &tensor->dl_tensor : nullptr;
  return detail::borrow(tensor, detail::view_of("the DLPack tensor", plain, where));
}

Array Array::from_dlpack_versioned(DLManagedTensorVersioned* tensor, Location where) {
  auto* versioned = reinterpret_cast<detail::VersionedTensor*>(tensor);
  return detail::borrow(versioned, detail::view_of("the DLPack tensor", versioned, where));
}

DLManagedTensor* Array::to_dlpack() const {
  if (is_read_only()) {
    detail::refuse({}, {.cause = "the array is read-only, which a DLManagedTensor cannot say",
                        .hint = "use to_dlpack_versioned, or lend its copy()"});
  }
  return detail::lend<DLManagedTensor>(*this);
}

DLManagedTensorVersioned* Array::to_dlpack_versioned() const {
  auto* tensor = detail::lend<detail::VersionedTensor>(*this);
  if (is_read_only()) tensor->flags = detail::VersionedTensor::read_only;
  return reinterpret_cast<DLManagedTensorVersioned*>(tensor);
}

}  // namespace taut
