// Calling a kernel. A small call is to cost about what one of NumPy's functions does, so it takes nothing from the
// heap that it can avoid, and passes no Location: an Error gets the caller's line on its way to Python.
#include <array>
#include <memory_resource>

#include "codegen/views.h"
#include "python/bindings/arrays.h"
#include "python/bindings/kernels.h"
#include "python/bindings/long_calls.h"
#include "runtime/array.h"
#include "runtime/float_settings.h"
#include "runtime/scalars.h"

namespace taut::python {
namespace {

using detail::ArgumentRule;
using detail::View;

detail::PlainNumber number_from(nb::handle value) {
  const Expr number = expr_from(value);
  if (is_float(number.dtype())) return nb::cast<double>(nb::float_(value));
  if (number.dtype() == DType::u64) return nb::cast<uint64_t>(nb::int_(value));
  return nb::cast<int64_t>(nb::int_(value));
}

class Call {
 public:
  Call(const Kernel& kernel, const nb::tuple& given)
      : kernel_(kernel), given_(given), signature_(detail::signature_of(kernel)) {
    const bool has_only_inputs =
        std::cmp_equal(std::ranges::count(signature_, false, &ArgumentRule::is_output), given.size());
    if (!has_only_inputs) detail::check_argument_count(signature_, given.size(), {});
    for (size_t position = 0, next = 0; position < signature_.size(); ++position) {
      if (!has_only_inputs || !signature_[position].is_output) set(position, given[next++]);
    }
    if (has_only_inputs) make_outputs();
  }

  nb::object run() {
    const WithoutGil released;
    detail::run_on_views(kernel_, views_);
    return std::move(outputs_);
  }

 private:
  void set(size_t position, nb::handle value) {
    values_[position] = value;
    if (is_numpy_array(value)) {
      views_[position] = allocator_.new_object<View>(view_of_numpy(value, memory_));
    } else if (is_number(value)) {
      const detail::DefaultFloatSettings default_floats;
      uint64_t& element = *allocator_.new_object<uint64_t>();
      views_[position] =
          allocator_.new_object<View>(view_of_number(signature_, position, number_from(value), element, {}));
      return;
    } else {
      views_[position] = borrowed_.emplace_back(array_from(value)).shared().get();
    }
    if (!first_array_.is_valid()) first_array_ = value;
  }

  void make_outputs() {
    const auto is_symbolic = [](const ArgumentRule& rule) {
      return rule.is_output && std::ranges::count(rule.shape, ArgumentRule::any_extent) > 0;
    };
    std::vector<int64_t> extents;
    if (std::ranges::any_of(signature_, is_symbolic)) extents = detail::output_extents(kernel_, views_, {});
    std::pmr::vector<nb::object> made(allocator_);
    made.reserve(signature_.size());
    for (size_t position = 0, first = 0; position < signature_.size(); ++position) {
      const ArgumentRule& rule = signature_[position];
      if (!rule.is_output) continue;
      made.push_back(output_for(rule, extents.empty() ? rule.shape.data() : extents.data() + first));
      set(position, made.back());
      first += rule.shape.size();
    }
    if (made.size() == 1) {
      outputs_ = std::move(made[0]);
    } else {
      outputs_ = nb::tuple(nb::cast(std::vector(made.begin(), made.end())));
    }
  }

  // An output that updates the whole of an input is that input.
  nb::object output_for(const ArgumentRule& rule, const int64_t* extents) const {
    const std::span shape(extents, rule.shape.size());
    const std::optional<size_t> input = rule.in_place_with;
    if (input && std::ranges::equal(views_[*input]->shape, shape)) return nb::borrow(values_[*input]);
    if (rule.device == Device::cuda) {
      return gpu_helper("empty_beside")(given_, std::vector(shape.begin(), shape.end()), rule.type);
    }
    return empty_like(first_array_, shape, rule.type);
  }

  const Kernel& kernel_;
  nb::handle given_;
  const detail::Signature& signature_;
  std::array<std::byte, 2048> space_;
  std::pmr::monotonic_buffer_resource memory_{space_.data(), space_.size()};
  std::pmr::polymorphic_allocator<> allocator_{&memory_};
  std::pmr::vector<nb::handle> values_{signature_.size(), allocator_};
  std::pmr::vector<const View*> views_{signature_.size(), allocator_};
  std::pmr::vector<Array> borrowed_{allocator_};
  nb::handle first_array_;
  nb::object outputs_ = nb::none();
};

}  // namespace

nb::object call(const Kernel& kernel, const nb::tuple& given) {
  const auto run = [&] { return Call(kernel, given).run(); };
  const detail::Signature& signature = detail::signature_of(kernel);
  if (signature.empty() || signature[0].device != Device::cuda) return run();
  return gpu_helper("on_stream_of")(given, nb::cpp_function(run));
}

PyObject* call_directly(PyObject* self, PyObject* given, PyObject* keywords) noexcept try {
  if (keywords != nullptr && PyDict_Size(keywords) > 0) throw nb::type_error("a kernel takes no keyword arguments");
  if (!nb::inst_ready(self)) throw nb::type_error("only taut.build makes a Kernel");
  return call(nb::inst_ptr<KernelObject>(self)->kernel, nb::borrow<nb::tuple>(given)).release().ptr();
} catch (...) {
  // It is thrown again inside a bound function, so that nanobind translates it.
  const auto rethrow = [thrown = std::current_exception()] { std::rethrow_exception(thrown); };
  return PyObject_CallNoArgs(nb::cpp_function(rethrow).ptr());
}

}  // namespace taut::python
