// From protobuf to plain data. All that a file claims is checked here, so the rest of the importer can trust it.
#include <fmt/format.h>
#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <fstream>

#include "onnx/model.h"
#include "runtime/float_settings.h"
#include "te/tensor/shared_constant.h"

namespace taut {

using namespace detail;

namespace {

// The numbers of fields that are newer than the oldest ONNX library that Taut builds with.
constexpr int node_overload = 8;
constexpr int function_defaults = 11;
constexpr int function_overload = 13;

// The bytes of each entry of such a field, whether or not this library knows it.
std::vector<std::string> newer_field(const google::protobuf::Message& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message.SerializeAsString());
  std::vector<std::string> entries;
  for (int k = 0; k < fields.field_count(); ++k) {
    const google::protobuf::UnknownField& field = fields.field(k);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED) {
      entries.emplace_back(field.length_delimited());
    }
  }
  return entries;
}

// ONNX's own domain has two spellings.
std::string domain_of(const std::string& written) { return written == "ai.onnx" ? "" : written; }
std::string full_name(const std::string& domain, const std::string& name) {
  return domain_of(domain).empty() ? name : domain + "." + name;
}
std::string with_overload(const std::string& name, const std::vector<std::string>& overload) {
  return overload.empty() || overload.back().empty() ? name : name + ":" + overload.back();
}

// By domain. Of several versions for one, the highest counts.
using Opsets = std::map<std::string, int64_t>;
template <class Proto>
Opsets opsets_of(const Proto& proto) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto& set : proto.opset_import()) {
    int64_t& version = opsets[domain_of(set.domain())];
    version = std::max(version, set.version());
  }
  return opsets;
}

// Notes what the type says, and gives its text.
std::string read_type(const onnx::TypeProto& type, OnnxDeclaration& value) {
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET) return "";
  if (type.has_optional_type() && !value.is_optional && !value.is_sequence) {
    value.is_optional = true;
    return "optional(" + read_type(type.optional_type().elem_type(), value) + ")";
  }
  if (type.has_sequence_type() && !value.is_sequence) {
    value.is_sequence = true;
    return "seq(" + read_type(type.sequence_type().elem_type(), value) + ")";
  }
  if (!type.has_tensor_type()) throw Error("it is not a tensor or a sequence of them, but a map or the like");
  const onnx::TypeProto::Tensor& tensor = type.tensor_type();
  if (tensor.has_shape()) value.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;  // Some exporters write -1 for "any".
    value.shape->push_back({is_fixed ? std::optional(dim.dim_value()) : std::nullopt, dim.dim_param()});
  }
  if (tensor.elem_type() != onnx::TensorProto::UNDEFINED) value.type = stored_type(tensor.elem_type());
  value.narrow = narrow_type(tensor.elem_type());
  std::string name(value.narrow ? value.narrow->name : onnx::TensorProto::DataType_Name(tensor.elem_type()));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return "tensor(" + name + ")";
}

OnnxDeclaration declaration_of(const onnx::ValueInfoProto& proto) {
  OnnxDeclaration value{proto.name()};
  value.type_text = read_type(proto.type(), value);
  return value;
}

// Does it for each, and names the one that is at fault.
template <class Protos, class Read>
void read_each(const std::string& role, Protos&& protos, const Read& read) {
  for (auto& proto : protos) {
    try {
      read(proto);
    } catch (const Error& error) {
      throw Error(fault_in(label_of(role, proto.name()), error).text);
    }
  }
}

class ModelReader {
 public:
  explicit ModelReader(std::string path) : path_(std::move(path)) {}

  void read(onnx::ModelProto& proto, OnnxModel& model) {
    if (proto.graph().output_size() == 0) throw Error("the model has no outputs");
    has_functions_ = proto.functions_size() > 0;
    opsets_ = opsets_of(proto);
    if (opsets_.contains("")) model.opset = opsets_.at("");
    static_cast<OnnxGraph&>(model) = graph_of(*proto.mutable_graph(), false);
    for (const OnnxDeclaration& input : model.inputs) {
      if (!input.type) throw Error(label_of("input", input.name) + ": it has no element type");
    }
    read_each("function", *proto.mutable_functions(), [&](onnx::FunctionProto& function) {
      opsets_ = opsets_of(function);
      opsets_.merge(opsets_of(proto));
      const std::string name = full_name(function.domain(), function.name());
      model.functions[with_overload(name, newer_field(function, function_overload))] = function_of(function);
    });
    model.has_loop = has_loop_;
  }

 private:
  OnnxGraph graph_of(onnx::GraphProto& proto, bool may_capture) {
    OnnxGraph graph;
    read_each("output", proto.output(), [&](const auto& output) { graph.outputs.push_back(declaration_of(output)); });
    read_each("input", proto.input(), [&](const auto& input) { graph.inputs.push_back(declaration_of(input)); });
    const auto add_initializer = [&](const onnx::TensorProto& named, const Array& array) {
      const Tensor values =
          constant_sharing(array, named.name(), Location::named(label_of("initializer", named.name())));
      if (!graph.initializers.emplace(named.name(), OnnxValue(values, narrow_type(named.data_type()))).second) {
        throw Error("there are two of that name");
      }
    };
    read_each("initializer", *proto.mutable_initializer(),
              [&](onnx::TensorProto& tensor) { add_initializer(tensor, take_array_of(tensor, path_)); });
    for (const onnx::SparseTensorProto& sparse : proto.sparse_initializer()) {
      read_each("initializer", std::span(&sparse.values(), 1),
                [&](const onnx::TensorProto& values) { add_initializer(values, array_of(sparse, path_)); });
    }
    for (onnx::NodeProto& node : *proto.mutable_node()) graph.nodes.push_back(node_of(node));
    sort_nodes(graph, may_capture);
    return graph;
  }

  OnnxFunction function_of(onnx::FunctionProto& proto) {
    OnnxFunction function;
    for (const std::string& bytes : newer_field(proto, function_defaults)) {
      onnx::AttributeProto attribute;
      if (!attribute.ParseFromString(bytes)) throw Error("a default of its attributes is damaged");
      read_attribute(attribute, function.defaults);
    }
    for (const std::string& name : proto.input()) function.body.inputs.push_back({name});
    for (const std::string& name : proto.output()) function.body.outputs.push_back({name});
    for (onnx::NodeProto& node : *proto.mutable_node()) function.body.nodes.push_back(node_of(node));
    sort_nodes(function.body, false);
    return function;
  }

  OnnxNode node_of(onnx::NodeProto& proto) {
    const std::string domain = domain_of(proto.domain());
    const std::string op = full_name(domain, proto.op_type());
    // A node without a name goes by that of its first output.
    const std::string& name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name();
    if (!opsets_.contains(domain)) {
      throw Error({}, fmt::format("the model names no opset for its {} node \"{}\"", op, name), "",
                  "it may be cut short: copy or export it again");
    }
    OnnxNode node{.op = op,
                  .function = has_functions_ ? with_overload(op, newer_field(proto, node_overload)) : op,
                  .label = fmt::format("{} node \"{}\" (opset {})", op, name, opsets_.at(domain)),
                  .opset = opsets_.at(domain),
                  .is_standard = domain.empty(),
                  .inputs = {proto.input().begin(), proto.input().end()},
                  .outputs = {proto.output().begin(), proto.output().end()}};
    has_loop_ = has_loop_ || op == "Loop";
    for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
      try {
        read_attribute(attribute, node);
      } catch (const Error& error) {
        if (attribute.has_g()) throw Error(fault_in(node.label, error).text);
        // It is reported at import, together with what is wrong with other nodes.
        node.unreadable_attributes.push_back(fault_in(label_of("attribute", attribute.name()), error));
      }
    }
    return node;
  }

  void read_attribute(onnx::AttributeProto& attribute, OnnxNode& node) {
    if (!attribute.ref_attr_name().empty()) {
      node.references[attribute.name()] = attribute.ref_attr_name();
    } else if (attribute.type() == onnx::AttributeProto::GRAPH) {
      node.graphs[attribute.name()] = std::make_shared<OnnxGraph>(graph_of(*attribute.mutable_g(), true));
    } else {
      node.attributes[attribute.name()] = value_in(attribute);
      if (attribute.has_t()) node.narrow = narrow_type(attribute.t().data_type());
    }
  }

  importer::Node::Attribute value_in(const onnx::AttributeProto& attribute) const {
    using Proto = onnx::AttributeProto;
    OnnxDeclaration typed;
    switch (attribute.type()) {
      case Proto::INT: return attribute.i();
      case Proto::FLOAT: return double{attribute.f()};
      case Proto::STRING: return attribute.s();
      case Proto::INTS: return std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end());
      case Proto::FLOATS: return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
      case Proto::STRINGS: return std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
      case Proto::TENSOR: return array_of(attribute.t(), path_);
      case Proto::SPARSE_TENSOR: return array_of(attribute.sparse_tensor(), path_);
      case Proto::TYPE_PROTO: return read_type(attribute.tp(), typed);
      default:
        throw UnsupportedOnnx(fmt::format("the kind {} is not supported", Proto::AttributeType_Name(attribute.type())));
    }
  }

  std::string path_;
  Opsets opsets_;  // Of the graph or the function that is being read.
  bool has_functions_ = false;
  bool has_loop_ = false;
};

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

importer::Model model_of(onnx::ModelProto proto, const std::string& path) {
  const DefaultFloatSettings default_floats;
  const auto model = std::make_shared<OnnxModel>();
  model->path = path.empty() ? "the model" : path;
  try {
    ModelReader(path).read(proto, *model);
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    refuse_model(model->path, {error.cause(), error.state(), error.hint()});
  }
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
