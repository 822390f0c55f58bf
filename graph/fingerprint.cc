// Each tensor and variable is hashed as pickling would save it, and is numbered by its first appearance.
#include "graph/fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <span>
#include <unordered_map>

#include "runtime/exhaustive.h"
#include "runtime/mapped_pages.h"
#include "te/tensor/definition.h"
#include "te/tensor/saving.h"

namespace taut::detail {
namespace {

class Fingerprinter {
 public:
  Fingerprinter() { XXH3_128bits_reset(&state_); }

  std::optional<Fingerprint> of(const std::vector<Tensor>& tensors) && {
    for (const Tensor& tensor : tensors) add_numbers({number_of(tensor), tensor.result()});
    for (size_t next = 0; next < parts_.size(); ++next) {  // NOLINT(modernize-loop-convert): the list grows.
      const Saved saved = save_for_pickle(Savable(parts_[next]));
      if (!saved.functions.empty()) return {};
      add_numbers(saved.numbers);
      for (const std::string& text : saved.texts) add(text.data(), text.size());
      for (const Savable& part : saved.parts) add_numbers({number_of(part)});
      for (const Array& array : saved.arrays) {
        add(constants_.emplace_back(array).data(), array.size() * byte_size(array.dtype()));
        release_pages(array);
      }
    }
    const XXH128_hash_t hash = XXH3_128bits_digest(&state_);
    return Fingerprint{std::to_string(hash.high64) + " " + std::to_string(hash.low64), std::move(constants_)};
  }

 private:
  void add(const void* bytes, size_t size) {
    XXH3_128bits_update(&state_, &size, sizeof(size));
    XXH3_128bits_update(&state_, bytes, size);
  }
  void add_numbers(const std::vector<int64_t>& numbers) { add(numbers.data(), numbers.size() * sizeof(int64_t)); }

  int64_t number_of(const Savable& part) {
    const void* identity = match(
        part, [](const Tensor& tensor) -> const void* { return tensor.shared().get(); },
        [](const Expr& e) -> const void* { return e.shared().get(); });
    const auto [entry, is_new] = numbers_.try_emplace(identity, std::ssize(parts_));
    if (is_new) parts_.push_back(part);
    return entry->second;
  }

  XXH3_state_t state_{};
  std::vector<Savable> parts_;
  std::unordered_map<const void*, int64_t> numbers_;
  std::vector<Array> constants_;
};

}  // namespace

std::optional<Fingerprint> fingerprint_of(const std::vector<Tensor>& tensors) { return Fingerprinter().of(tensors); }

}  // namespace taut::detail
