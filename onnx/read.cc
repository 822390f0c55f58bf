// From protobuf to plain data. All that a file claims is checked here, so the rest of the importer can trust it.
#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <climits>
#include <cstring>
#include <fstream>

#include "onnx/data_file.h"
#include "onnx/model.h"
#include "runtime/float_settings.h"

namespace taut {

using namespace detail;
namespace fs = std::filesystem;

namespace {

// The tensor has the entries "location", and perhaps "offset" and "length", all as text.
void read_external(const onnx::TensorProto& tensor, const fs::path& model, std::span<char> bytes) {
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
  if (const int64_t length = number("length", std::ssize(bytes)); length != std::ssize(bytes)) {
    throw Error(fmt::format("its shape takes {} bytes, but its external data has {}", bytes.size(), length));
  }
  read_data_file(model, entries["location"], number("offset", 0), bytes);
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

importer::Node::Attribute attribute_of(const onnx::AttributeProto& attribute, const std::string& path) {
  using Proto = onnx::AttributeProto;
  switch (attribute.type()) {
    case Proto::INT: return attribute.i();
    case Proto::FLOAT: return double{attribute.f()};
    case Proto::STRING: return attribute.s();
    case Proto::INTS: return std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end());
    case Proto::FLOATS: return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
    case Proto::STRINGS: return std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
    case Proto::TENSOR: return array_of(attribute.t(), path);
    default:
      throw UnsupportedOnnx(fmt::format("the kind {} is not supported", Proto::AttributeType_Name(attribute.type())));
  }
}

// ONNX's own domain has two spellings.
std::string domain_of(const std::string& written) { return written == "ai.onnx" ? "" : written; }

// How errors name a model.
std::string name_of_model(const std::string& path) { return path.empty() ? "the model" : path; }

OnnxNode node_of(const onnx::NodeProto& proto, const onnx::ModelProto& model, const std::string& path) {
  const std::string domain = domain_of(proto.domain());
  const std::string op = domain.empty() ? proto.op_type() : domain + "." + proto.op_type();
  // A node without a name goes by that of its first output.
  const std::string& name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name();
  const auto set = std::ranges::find_if(model.opset_import(), [&](const onnx::OperatorSetIdProto& candidate) {
    return domain_of(candidate.domain()) == domain;
  });
  if (set == model.opset_import().end()) {
    refuse_model(name_of_model(path),
                 {.cause = fmt::format("the model names no opset for its {} node \"{}\"", op, name),
                  .hint = "it may be cut short: copy or export it again"});
  }
  OnnxNode node{.op = op,
                .label = fmt::format("{} node \"{}\" (opset {})", op, name, set->version()),
                .opset = set->version(),
                .is_standard = domain.empty(),
                .inputs = {proto.input().begin(), proto.input().end()},
                .outputs = {proto.output().begin(), proto.output().end()}};
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    try {
      node.attributes[attribute.name()] = attribute_of(attribute, path);
    } catch (const Error& error) {
      // It is reported at import, together with what is wrong with other nodes.
      node.unreadable_attributes.push_back(fault_in(label_of("attribute", attribute.name()), error));
    }
  }
  return node;
}

OnnxDeclaration value_of(const onnx::ValueInfoProto& proto) {
  OnnxDeclaration value{proto.name()};
  if (proto.type().value_case() == onnx::TypeProto::VALUE_NOT_SET) return value;
  if (!proto.type().has_tensor_type()) throw Error("it is not a tensor, but a sequence, a map or the like");
  const onnx::TypeProto::Tensor& tensor = proto.type().tensor_type();
  if (tensor.elem_type() != onnx::TensorProto::UNDEFINED) value.type = element_type(tensor.elem_type());
  if (!tensor.has_shape()) return value;
  value.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;  // Some exporters write -1 for "any".
    value.shape->push_back({is_fixed ? std::optional(dim.dim_value()) : std::nullopt, dim.dim_param()});
  }
  return value;
}

onnx::ModelProto parse(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const int first = file.peek();
  if (file.fail()) refuse_model(path, {fmt::format("cannot be read: {}", std::strerror(errno))});
  if (first == EOF) refuse_model(path, {.cause = "the file is empty", .hint = "copy or export it again"});
  onnx::ModelProto proto;
  if (proto.ParseFromIstream(&file) && proto.has_graph()) return proto;
  // No model starts with a "v", and the stand-in that a checkout without Git LFS leaves does.
  refuse_model(path,
               {.cause = "this is not an ONNX model, or it is damaged or cut short",
                .hint = first == 'v' ? "if it is a Git LFS pointer, run git lfs pull" : "copy or export it again"});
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
  const std::string& name = Proto::DataType_Name(static_cast<int>(onnx_type));
  throw UnsupportedOnnx(
      fmt::format("the element type {} is not supported", name.empty() ? std::to_string(onnx_type) : name));
}

// A tensor has its elements in one of three places: another file, raw bytes, or a list of numbers.
Array detail::array_of(const onnx::TensorProto& tensor, const fs::path& model_path) {
  const Array array(std::vector<int64_t>(tensor.dims().begin(), tensor.dims().end()), element_type(tensor.data_type()));
  const std::span bytes(static_cast<char*>(array.data()), array.size() * byte_size(array.dtype()));
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    read_external(tensor, model_path, bytes);
  } else if (const std::string& raw = tensor.raw_data(); !raw.empty()) {
    if (raw.size() != bytes.size()) {
      throw Error(fmt::format("its shape takes {} bytes, but it holds {}", bytes.size(), raw.size()));
    }
    std::ranges::copy(raw, bytes.begin());
  } else {
    copy_list(tensor, array);
  }
  // Any byte but 0 is true, and a kernel takes only 1 for that.
  if (array.dtype() == DType::boolean) std::ranges::replace_if(bytes, std::identity(), 1);
  return array;
}

namespace {

importer::Model model_of(onnx::ModelProto proto, const std::string& path) {
  const DefaultFloatSettings default_floats;
  onnx::GraphProto& graph = *proto.mutable_graph();
  const auto model = std::make_shared<OnnxModel>(OnnxModel{name_of_model(path)});
  const auto read_each = [&](const std::string& role, auto& protos, const auto& read) {
    for (auto& one : protos) {
      try {
        read(one);
      } catch (const Error& error) {
        refuse_model(model->path, {fault_in(label_of(role, one.name()), error).text});
      }
    }
  };
  if (graph.sparse_initializer_size() > 0) {
    refuse_model(model->path, {.cause = "sparse initializers are not supported", .hint = "make them dense"});
  }
  if (graph.output_size() == 0) refuse_model(model->path, {"the model has no outputs"});
  read_each("output", graph.output(), [&](const auto& output) { model->outputs.push_back(value_of(output)); });
  read_each("input", graph.input(), [&](const auto& input) {
    if (!model->inputs.emplace_back(value_of(input)).type) throw Error("it has no element type");
  });
  read_each("initializer", *graph.mutable_initializer(), [&](onnx::TensorProto& tensor) {
    const Location place = Location::named(label_of("initializer", tensor.name()));
    const Tensor values = constant(array_of(tensor, path), tensor.name(), place);
    if (!model->initializers.emplace(tensor.name(), values).second) throw Error("there are two of that name");
    std::string().swap(*tensor.mutable_raw_data());  // So that the weights are never all held twice.
  });
  for (const onnx::NodeProto& node : graph.node()) model->nodes.push_back(node_of(node, proto, path));
  sort_nodes(*model);
  return importer::Model(model);
}

}  // namespace

importer::Model importer::read_onnx(const std::string& path) { return model_of(parse(path), path); }

importer::Model importer::parse_onnx(std::string_view contents) {
  onnx::ModelProto proto;
  if (contents.size() > INT_MAX || !proto.ParseFromArray(contents.data(), static_cast<int>(contents.size())) ||
      !proto.has_graph()) {
    refuse({}, {.cause = "these bytes are not an ONNX model, or it is damaged or cut short",
                .hint = "give the whole contents of a .onnx file"});
  }
  return model_of(std::move(proto), "");
}

}  // namespace taut
