// The call of a model whose shapes come from data. Its kernels run one after another, and hand tensors on in slots:
//
//   y = NonZero(x)    slot 2 = count(slot 0)           slots 0 and 1 are the caller's x and y
//                     slot 3 = size(slot 0, slot 2)    becomes an empty tensor of shape (size, 0)
//                     slot 1 = positions(slot 0, slot 3)
#include <cstdlib>
#include <map>
#include <memory>
#include <new>
#include <vector>

#include "runtime/array.h"
#include "runtime/dlpack.h"
#include "runtime/exported.h"
#include "runtime/limits.h"
#include "runtime/refuse.h"

namespace taut::detail {
namespace {

class ChainCall {
 public:
  ChainCall(const TautChain& chain, const TautArgument* arguments, const TautCallOptions& options)
      : chain_(chain), arguments_(arguments), options_(options) {}

  int run() {
    for (int64_t k = 0; k < chain_.link_count; ++k) {
      link_ = &chain_.links[k];
      if (const int status = run_link(k + 1 == chain_.link_count); status != TAUT_OK) return status;
      if (link_->gives_size != 0) turn_into_carrier(held_.at(link_->slots[link_->kernel->parameter_count - 1]));
    }
    return TAUT_OK;
  }

 private:
  struct Held {
    std::unique_ptr<void, decltype(&std::free)> data{nullptr, std::free};
    std::vector<int64_t> shape;
    DLTensor tensor{};
  };

  int run_link(bool is_last) {
    std::vector<TautArgument> arguments;
    for (const int64_t slot : std::span(link_->slots, link_->kernel->parameter_count)) {
      if (slot < chain_.parameter_count) {
        arguments.push_back(arguments_[slot]);
      } else {
        arguments.push_back(held_.contains(slot) ? taut_tensor(&held_.at(slot).tensor) : taut_new_output());
      }
    }
    TautCallOptions options = options_;
    options.host = this;
    if (!is_last) options.only_shapes = 0;
    if (!is_last || options.allocate != nullptr) options.allocate = is_last ? allocate_output : allocate_held;
    return taut_call_export_with(link_->kernel, arguments.data(), std::ssize(arguments), &options);
  }

  static int allocate_output(void* self, int64_t position, DLTensor* tensor) {
    const ChainCall& call = *static_cast<ChainCall*>(self);
    return call.options_.allocate(call.options_.host, call.link_->slots[position], tensor);
  }

  static int allocate_held(void* self, int64_t position, DLTensor* tensor) {
    ChainCall& call = *static_cast<ChainCall*>(self);
    Held& held = call.held_[call.link_->slots[position]];
    held.shape.assign(tensor->shape, tensor->shape + tensor->ndim);
    int64_t bytes = tensor->dtype.bits / 8;
    for (const int64_t extent : held.shape) bytes *= extent;
    held.data.reset(std::aligned_alloc(cache_line_bytes, (bytes / cache_line_bytes + 1) * cache_line_bytes));
    if (!held.data) throw std::bad_alloc();
    tensor->data = held.data.get();
    held.tensor = *tensor;
    held.tensor.shape = held.shape.data();
    return 0;
  }

  void turn_into_carrier(Held& held) const {
    const int64_t size = *static_cast<const int64_t*>(held.data.get());
    if (size < 0 || size > max_size_var) {
      const std::string name = link_->kernel->parameters[link_->kernel->parameter_count - 1].name;
      refuse({}, {.cause = "the data give " + std::to_string(size) + " for " + name + ", which cannot be a size",
                  .hint = "export the model with a sample of the input that decides it, or use a Session"});
    }
    held.shape = {size, 0};
    held.tensor.ndim = 2;
    held.tensor.shape = held.shape.data();
    held.tensor.dtype = dlpack_type(DType::u8);
  }

  const TautChain& chain_;
  const TautArgument* arguments_;
  const TautCallOptions& options_;
  const TautLink* link_ = nullptr;
  std::map<int64_t, Held> held_;  // By slot.
};

}  // namespace
}  // namespace taut::detail

int taut_call_chain_with(const TautChain* chain, const TautArgument* arguments, int64_t count,
                         const TautCallOptions* options) noexcept try {
  if (arguments == nullptr) count = 0;
  if (count != chain->parameter_count) {
    throw taut::Error("it takes " + std::to_string(chain->parameter_count) + " arguments, but is given " +
                      std::to_string(count));
  }
  TautCallOptions defaults{};
  defaults.version = TAUT_INTERFACE_VERSION;
  return taut::detail::ChainCall(*chain, arguments, options != nullptr ? *options : defaults).run();
} catch (const std::exception& error) {
  return taut::detail::status_of_failure(*chain->links[0].kernel, error);
}

int taut_call_chain(const TautChain* chain, const DLTensor* const* tensors) noexcept try {
  std::vector<TautArgument> arguments;
  for (const DLTensor* tensor : std::span(tensors, chain->parameter_count)) arguments.push_back(taut_tensor(tensor));
  return taut_call_chain_with(chain, arguments.data(), chain->parameter_count, nullptr);
} catch (const std::exception& error) {
  return taut::detail::status_of_failure(*chain->links[0].kernel, error);
}
