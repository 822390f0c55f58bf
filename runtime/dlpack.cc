#include "runtime/dlpack.h"

#include "runtime/dtype.h"
#include "runtime/exhaustive.h"
#include "runtime/refuse.h"
#include "runtime/strides.h"

namespace taut::detail {
namespace {

constexpr uint8_t boolean_code = 6;  // kDLBool, since DLPack 0.8.

uint8_t code_of(DType type) {
  switch (type) {
    case DType::boolean: return boolean_code;
    case DType::i8:
    case DType::i16:
    case DType::i32:
    case DType::i64: return kDLInt;
    case DType::u8:
    case DType::u16:
    case DType::u32:
    case DType::u64: return kDLUInt;
    case DType::f16:
    case DType::f32:
    case DType::f64: return kDLFloat;
    case DType::bf16: return kDLBfloat;
  }
  unreachable();
}

DType type_of(std::string_view subject, DLDataType given, Location where) {
  for (const DType type : all_dtypes()) {
    if (given.code == code_of(type) && given.bits == 8 * byte_size(type) && given.lanes == 1) return type;
  }
  refuse(where, {.cause = std::string(subject) + " has a type that Taut lacks: code " + std::to_string(given.code) +
                          ", bits " + std::to_string(given.bits) + ", lanes " + std::to_string(given.lanes)});
}

// Memory that is pinned for a GPU is still the CPU's.
bool is_in_cpu_memory(int device) { return device == kDLCPU || device == kDLCUDAHost || device == kDLROCMHost; }

}  // namespace

View view_of(std::string_view subject, const DLTensor* tensor, Location where) {
  const auto refuse_tensor = [&](const std::string& fault, const char* hint = "") {
    refuse(where, {.cause = std::string(subject) + " " + fault, .hint = hint});
  };
  if (tensor == nullptr) refuse_tensor("is null");
  const int device = tensor->device.device_type, number = tensor->device.device_id;
  if (device != kDLCUDA && !is_in_cpu_memory(device)) {
    refuse_tensor("is on a device of type " + std::to_string(device) + ", not in the CPU's memory or a CUDA GPU's",
                  "copy it there, and set its device to kDLCPU or kDLCUDA");
  }
  if (device == kDLCUDA && (number < 0 || number > INT8_MAX)) refuse_tensor("is on the GPU " + std::to_string(number));
  if (tensor->ndim < 0) refuse_tensor("has rank " + std::to_string(tensor->ndim));
  if (tensor->ndim > 0 && tensor->shape == nullptr) refuse_tensor("has a null shape");

  const std::span<const int64_t> shape(tensor->shape, tensor->ndim);
  char* data = tensor->data == nullptr ? nullptr : static_cast<char*>(tensor->data) + tensor->byte_offset;
  View view = view_of(subject, data, shape, type_of(subject, tensor->dtype, where), where);
  if (tensor->strides != nullptr) set_strides(subject, view, tensor->strides, where);
  if (device == kDLCUDA) view.gpu = static_cast<int8_t>(number);
  return view;
}

View view_of(std::string_view subject, const VersionedTensor* tensor, Location where) {
  if (tensor == nullptr) refuse(where, {.cause = std::string(subject) + " is null"});
  if (tensor->major != VersionedTensor().major) {  // Its other fields may then lie elsewhere.
    refuse(where, {.cause = std::string(subject) + " is of DLPack " + std::to_string(tensor->major) + "." +
                            std::to_string(tensor->minor) + ", and Taut knows version 1",
                   .hint = "ask its maker for version 1"});
  }
  View view = view_of(subject, &tensor->dl_tensor, where);
  view.is_read_only = (tensor->flags & VersionedTensor::read_only) != 0;
  return view;
}

DLDataType dlpack_type(DType type) {
  return {.code = code_of(type), .bits = static_cast<uint8_t>(8 * byte_size(type)), .lanes = 1};
}

}  // namespace taut::detail
