// The elements of a tensor, from any of the forms that a file may have them in.
#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "onnx/data_file.h"
#include "onnx/model.h"

namespace taut {

using namespace detail;
namespace fs = std::filesystem;

namespace {

// The tensor has the entries "location", and perhaps "offset" and "length", all as text.
std::shared_ptr<char> external_bytes(const onnx::TensorProto& tensor, const fs::path& model, int64_t size) {
  if (model.empty()) throw Error("its data is in another file, so the model must be read from its path");
  std::map<std::string, std::string> entries;
  for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  const auto number = [&](const std::string& key, int64_t value) {
    if (!entries.contains(key)) return value;
    const std::string& text = entries[key];
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || *end != '\0' || value < 0) throw Error(fmt::format("its {} is \"{}\"", key, text));
    return value;
  };
  if (const int64_t length = number("length", size); length != size) {
    throw Error(fmt::format("its shape takes {} bytes, but its external data has {}", size, length));
  }
  return map_data_file(model, entries["location"], number("offset", 0), size);
}

// Types narrower than their field keep their bits in its low bytes.
template <class Field>
void copy_field(const Field& field, const Array& array) {
  if (field.size() != array.size()) {
    throw Error(fmt::format("its shape has {} elements, but it holds {}", array.size(), field.size()));
  }
  const int width = byte_size(array.dtype());
  for (int n = 0; n < field.size(); ++n) {
    std::memcpy(static_cast<char*>(array.data()) + (int64_t{n} * width), &field[n], width);
  }
}

// Which list a tensor uses depends on its type.
void copy_list(const onnx::TensorProto& tensor, const Array& array) {
  switch (array.dtype()) {
    case DType::f32: return copy_field(tensor.float_data(), array);
    case DType::f64: return copy_field(tensor.double_data(), array);
    case DType::i64: return copy_field(tensor.int64_data(), array);
    case DType::u32:
    case DType::u64: return copy_field(tensor.uint64_data(), array);
    case DType::boolean:
    case DType::i8:
    case DType::i16:
    case DType::i32:
    case DType::u8:
    case DType::u16:
    case DType::f16:
    case DType::bf16: return copy_field(tensor.int32_data(), array);
  }
}

std::span<char> bytes_in(const Array& array) {
  return {static_cast<char*>(array.data()), static_cast<size_t>(array.size() * byte_size(array.dtype()))};
}

// A tensor has its elements in one of three places: another file, raw bytes, or a list of numbers.
void read_elements(const onnx::TensorProto& tensor, const fs::path& model_path, const Array& array) {
  const std::span<char> bytes = bytes_in(array);
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    std::copy_n(external_bytes(tensor, model_path, std::ssize(bytes)).get(), bytes.size(), bytes.begin());
  } else if (const std::string& raw = tensor.raw_data(); !raw.empty()) {
    if (raw.size() != bytes.size()) {
      throw Error(fmt::format("its shape takes {} bytes, but it holds {}", bytes.size(), raw.size()));
    }
    std::ranges::copy(raw, bytes.begin());
  } else {
    copy_list(tensor, array);
  }
}

// Elements of under 8 bits follow one another from the lowest bit of the first byte on.
void read_packed(const onnx::TensorProto& tensor, const fs::path& model_path, int bits, const Array& array) {
  const Array packed({((array.size() * bits) + 7) / 8}, DType::u8);
  read_elements(tensor, model_path, packed);
  const std::span<const uint8_t> bytes = packed.values<const uint8_t>();
  for (size_t bit = 0; uint8_t& element : array.values<uint8_t>()) {
    const unsigned pair = bytes[bit / 8] | (bytes[(bit + bits - 1) / 8] << 8U);
    element = (pair >> (bit % 8)) & ((1U << bits) - 1);
    bit += bits;
  }
}

}  // namespace

DType detail::element_type(int64_t onnx_type) {
  using Proto = onnx::TensorProto;
  switch (onnx_type) {
    case Proto::BOOL: return DType::boolean;
    case Proto::INT8: return DType::i8;
    case Proto::INT16: return DType::i16;
    case Proto::INT32: return DType::i32;
    case Proto::INT64: return DType::i64;
    case Proto::UINT8: return DType::u8;
    case Proto::UINT16: return DType::u16;
    case Proto::UINT32: return DType::u32;
    case Proto::UINT64: return DType::u64;
    case Proto::FLOAT16: return DType::f16;
    case Proto::BFLOAT16: return DType::bf16;
    case Proto::FLOAT: return DType::f32;
    case Proto::DOUBLE: return DType::f64;
    default: break;
  }
  if (const NarrowType* narrow = narrow_type(onnx_type)) {
    throw UnsupportedOnnx(fmt::format("the element type {} can only be cast, moved and quantized", narrow->name));
  }
  const std::string& name = Proto::DataType_Name(static_cast<int>(onnx_type));
  throw UnsupportedOnnx(
      fmt::format("the element type {} is not supported", name.empty() ? std::to_string(onnx_type) : name));
}

DType detail::stored_type(int64_t onnx_type) { return narrow_type(onnx_type) ? DType::u8 : element_type(onnx_type); }

Array detail::array_of(const onnx::TensorProto& tensor, const fs::path& model_path) {
  const Array array(std::vector<int64_t>(tensor.dims().begin(), tensor.dims().end()), stored_type(tensor.data_type()));
  const NarrowType* narrow = narrow_type(tensor.data_type());
  // A list has an entry for each element of 6 bits.
  if (narrow && narrow->bits < 8 && (narrow->bits != 6 || tensor.int32_data().empty())) {
    read_packed(tensor, model_path, narrow->bits, array);
  } else {
    read_elements(tensor, model_path, array);
  }
  // Any byte but 0 is true, and a kernel takes only 1 for that.
  if (array.dtype() == DType::boolean) std::ranges::replace_if(bytes_in(array), std::identity(), 1);
  return array;
}

Array detail::take_array_of(onnx::TensorProto& tensor, const fs::path& model_path) {
  constexpr int64_t least_bytes = 1 << 16;
  const DType type = stored_type(tensor.data_type());
  const std::vector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
  int64_t size = byte_size(type);
  for (const int64_t extent : shape) size = extent < 0 || __builtin_mul_overflow(size, extent, &size) ? 0 : size;
  const bool is_plain = type != DType::boolean && narrow_type(tensor.data_type()) == nullptr && size >= least_bytes;
  std::shared_ptr<char> bytes;
  if (is_plain && tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    bytes = external_bytes(tensor, model_path, size);
  } else if (is_plain && std::ssize(tensor.raw_data()) == size) {
    const auto raw = std::make_shared<std::string>(std::move(*tensor.mutable_raw_data()));
    bytes = {raw, raw->data()};
  }
  if (bytes && reinterpret_cast<uintptr_t>(bytes.get()) % byte_size(type) == 0) {
    return Array::wrap(bytes.get(), shape, type, bytes);
  }
  Array array = array_of(tensor, model_path);
  std::string().swap(*tensor.mutable_raw_data());  // So that the weights are never all held twice.
  return array;
}

// Each value has either its number in row-major order, or its index.
Array detail::array_of(const onnx::SparseTensorProto& tensor, const fs::path& model_path) {
  const Array values = array_of(tensor.values(), model_path);
  const Array indices = array_of(tensor.indices(), model_path);
  const Array dense(std::vector<int64_t>(tensor.dims().begin(), tensor.dims().end()), values.dtype());
  const std::vector<int64_t> extents = indices.shape().size() == 1 ? std::vector{dense.size()} : dense.shape();
  if (indices.dtype() != DType::i64 || indices.size() != values.size() * std::ssize(extents)) {
    throw Error("its indices do not go with its values");
  }
  const int64_t* index = indices.values<int64_t>().data();
  const int width = byte_size(values.dtype());
  for (int64_t n = 0; n < values.size(); ++n) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      if (*index < 0 || *index >= extent) throw Error(fmt::format("its index {} is out of range", *index));
      position = (position * extent) + *index++;
    }
    std::memcpy(&bytes_in(dense)[position * width], &bytes_in(values)[n * width], width);
  }
  return dense;
}

}  // namespace taut
