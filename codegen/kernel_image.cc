// The bytes have no version of their own: only the very library that wrote them may read them.
#include "codegen/kernel_image.h"

#include <cstring>

namespace taut::detail {
namespace {

constexpr size_t most_kept_bytes = 1 << 16;

// One of the graph's arrays, or else a small table that a rewrite has made.
struct KeptConstant {
  size_t position = SIZE_MAX;
  std::string bytes = {};
};

// One class both writes and reads, so the two cannot disagree.
class ImageCoder {
 public:
  ImageCoder(std::string* written, std::string_view* unread) : written_(written), unread_(unread) {}

  void operator()(KernelImage& image, std::vector<KeptConstant>& constants) {
    fields(image.signature, image.labels, image.stages, image.timed_stages, image.objects, constants);
  }

 private:
  void fields(auto&... each) { (field(each), ...); }

  void raw(void* data, size_t size) {
    if (written_) {
      written_->append(static_cast<const char*>(data), size);
      return;
    }
    if (size > unread_->size()) internal_error("the image of a kernel is cut short");
    std::memcpy(data, unread_->data(), size);
    unread_->remove_prefix(size);
  }
  void resize(auto& list) {
    size_t size = list.size();
    field(size);
    list.resize(size);
  }

  template <class T>
    requires std::is_scalar_v<T>
  void field(T& value) {
    raw(&value, sizeof(value));
  }
  void field(std::string& text) {
    resize(text);
    raw(text.data(), text.size());
  }
  template <class T>
  void field(std::vector<T>& list) {
    resize(list);
    for (T& item : list) field(item);
  }
  void field(KeptConstant& constant) { fields(constant.position, constant.bytes); }
  void field(Location& place) {
    std::string name = place.is_cpp() ? "" : place.text();
    field(name);
    place = name.empty() ? Location() : Location::named(name);
  }
  void field(ArgumentRule& rule) {
    fields(rule.name, rule.type, rule.shape, rule.shape_text, rule.is_output, rule.follows_from_inputs);
  }
  void field(ProgramStage& stage) { fields(stage.name, stage.where, stage.reduces); }
  void field(std::pair<int, Location>& timed) { fields(timed.first, timed.second); }
  void field(Label& label) {
    bool is_name = std::holds_alternative<std::string>(label);
    field(is_name);
    if (is_name && unread_) label.emplace<std::string>();
    if (auto* failure = std::get_if<Failure>(&label)) {
      fields(failure->where, failure->message.cause, failure->message.state, failure->message.hint,
             failure->is_internal);
    }
  }

  std::string* written_;
  std::string_view* unread_;
};

}  // namespace

std::optional<std::string> bytes_of_image(KernelImage image, const std::vector<Array>& arrays) {
  std::unordered_map<Array, size_t> positions;
  for (size_t k = 0; k < arrays.size(); ++k) positions.emplace(arrays[k], k);
  std::vector<KeptConstant> constants;
  for (const Array& constant : image.constants) {
    const auto size = static_cast<size_t>(constant.size() * byte_size(constant.dtype()));
    if (const auto given = positions.find(constant); given != positions.end()) {
      constants.push_back({.position = given->second});
    } else if (size <= most_kept_bytes) {
      constants.push_back({.bytes = {static_cast<const char*>(constant.data()), size}});
    } else {
      return {};
    }
  }
  std::string bytes;
  ImageCoder(&bytes, nullptr)(image, constants);
  return bytes;
}

KernelImage image_in(std::string_view& bytes, const std::vector<Array>& arrays) {
  KernelImage image;
  std::vector<KeptConstant> constants;
  ImageCoder(nullptr, &bytes)(image, constants);
  for (const auto& [position, own] : constants) {
    image.constants.push_back(position == SIZE_MAX ? Array({std::ssize(own)}, DType::u8) : arrays.at(position));
    std::ranges::copy(own, static_cast<char*>(image.constants.back().data()));
  }
  return image;
}

}  // namespace taut::detail
