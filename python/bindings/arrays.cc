// All arrays could come by DLPack. NumPy's are read through its C interface, because asking one for a capsule takes as
// long as a small kernel's whole call, and an old NumPy lends no read-only array.
#include "python/bindings/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <nanobind/stl/filesystem.h>
#include <numpy/arrayobject.h>
#include <taut/npy.h>

#include "python/bindings/bindings.h"
#include "runtime/array.h"
#include "runtime/dlpack.h"
#include "runtime/strides.h"

namespace taut::python {
namespace {

constexpr const char* plain_capsule = "dltensor";
constexpr const char* versioned_capsule = "dltensor_versioned";

nb::object helper(const char* name) { return nb::module_::import_("taut._arrays").attr(name); }

// NumPy takes longer to import than Taut, so that waits for the first array.
void import_numpy() {
  if (PyArray_API == nullptr && _import_array() < 0) throw nb::python_error();
}

// A new reference.
PyArray_Descr* numpy_type(DType type) {
  import_numpy();
  switch (type) {
    case DType::boolean: return PyArray_DescrFromType(NPY_BOOL);
    case DType::i8: return PyArray_DescrFromType(NPY_INT8);
    case DType::i16: return PyArray_DescrFromType(NPY_INT16);
    case DType::i32: return PyArray_DescrFromType(NPY_INT32);
    case DType::i64: return PyArray_DescrFromType(NPY_INT64);
    case DType::u8: return PyArray_DescrFromType(NPY_UINT8);
    case DType::u16: return PyArray_DescrFromType(NPY_UINT16);
    case DType::u32: return PyArray_DescrFromType(NPY_UINT32);
    case DType::u64: return PyArray_DescrFromType(NPY_UINT64);
    case DType::f16: return PyArray_DescrFromType(NPY_FLOAT16);
    case DType::f32: return PyArray_DescrFromType(NPY_FLOAT32);
    case DType::f64: return PyArray_DescrFromType(NPY_FLOAT64);
    case DType::bf16: break;
  }
  return reinterpret_cast<PyArray_Descr*>(helper("numpy_bfloat16")().release().ptr());
}

DType type_of_elements(PyArrayObject* array) {
  static std::array<std::optional<DType>, NPY_HALF + 1> known;
  const auto ask = [&] { return dtype_from(reinterpret_cast<PyObject*>(PyArray_DESCR(array))); };
  const size_t number = PyArray_TYPE(array);
  if (number >= known.size() || PyArray_ISBYTESWAPPED(array)) return ask();
  if (!known[number]) known[number] = ask();
  return *known[number];
}

Array array_of_numpy(nb::handle values) {
  std::pmr::monotonic_buffer_resource memory;
  const detail::View view = view_of_numpy(values, memory);
  const Array array =
      Array::wrap_strided(view.data, {view.shape.begin(), view.shape.end()},
                          {view.strides, view.strides + view.shape.size()}, view.type, shared_reference(values), {});
  return view.is_read_only ? array.as_read_only() : array;
}

// A capsule is renamed once its tensor has a new owner.
Array take_capsule(nb::handle capsule) {
  const bool is_versioned = PyCapsule_IsValid(capsule.ptr(), versioned_capsule) != 0;
  void* tensor = PyCapsule_GetPointer(capsule.ptr(), is_versioned ? versioned_capsule : plain_capsule);
  if (tensor == nullptr) throw nb::python_error();
  Array array = is_versioned ? Array::from_dlpack_versioned(static_cast<DLManagedTensorVersioned*>(tensor), {})
                             : Array::from_dlpack(static_cast<DLManagedTensor*>(tensor), {});
  PyCapsule_SetName(capsule.ptr(), is_versioned ? "used_dltensor_versioned" : "used_dltensor");
  return array;
}

template <class Managed, const char* const& name>
nb::object new_capsule(void* tensor) {
  return nb::steal(PyCapsule_New(tensor, name, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, name) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, name));
    unused->deleter(unused);
  }));
}

using Pair = std::pair<int, int>;

Pair dlpack_device(const Array& array) { return array->is_on_gpu() ? Pair(kDLCUDA, array->gpu) : Pair(kDLCPU, 0); }

nb::object lend(const Array& self, nb::handle stream, std::optional<Pair> version, std::optional<Pair> device,
                std::optional<bool> copy) {
  if (device.value_or(dlpack_device(self)) != dlpack_device(self)) {
    throw nb::buffer_error("the array is on another device");
  }
  const Array array = copy.value_or(false) ? self.copy() : self;
  if (array->is_on_gpu()) gpu_helper("hand_over")(array->gpu, stream);
  if (version && version->first >= 1) {
    return new_capsule<detail::VersionedTensor, versioned_capsule>(array.to_dlpack_versioned());
  }
  if (array.is_read_only()) throw nb::buffer_error("the array is read-only, which only DLPack 1 can say");
  return new_capsule<DLManagedTensor, plain_capsule>(array.to_dlpack());
}

nb::object new_numpy_array(std::span<const int64_t> shape, DType type, const int64_t* strides, void* data, int flags) {
  PyArray_Descr* element = numpy_type(type);
  PyObject* array = PyArray_NewFromDescr(&PyArray_Type, element, static_cast<int>(shape.size()), shape.data(), strides,
                                         data, flags, nullptr);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

void require_on_cpu(const Array& array) {
  if (array->is_on_gpu()) throw Error({}, "the array is in a GPU's memory", "", "copy it with to(\"cpu\")");
}

// Pickle holds the elements as bytes.
nb::tuple state_of(const Array& self) {
  require_on_cpu(self);
  const Array dense = self.is_dense() ? self : self.copy();
  return nb::make_tuple(self.shape(), self.dtype(), nb::bytes(dense.data(), self.size() * byte_size(self.dtype())));
}

void restore_array(ArrayObject* self, const nb::tuple& state) {
  const Array array(nb::cast<Shape>(state[0]), dtype_from(state[1]));
  const auto bytes = nb::cast<nb::bytes>(state[2]);
  if (std::cmp_not_equal(bytes.size(), array.size() * byte_size(array.dtype()))) {
    throw Error("the pickled array is damaged");
  }
  std::copy_n(bytes.c_str(), bytes.size(), static_cast<char*>(array.data()));
  new (self) ArrayObject{array};
}

void bind_array(nb::module_& m) {
  const auto forward = [](auto method) { return [method](const Array& self) { return (self.*method)(); }; };
  nb::class_<ArrayObject>(m, "Array",
                          "Data that a Kernel reads or writes. NumPy's and PyTorch's arrays will do as well.")
      .def(
          "__init__",
          [](ArrayObject* self, const Shape& shape, DType type, Device device) {
            new (self) ArrayObject{{shape, type, device}};
          },
          "shape"_a, "dtype"_a, "device"_a = Device::cpu, "Dense, row-major, zeroed, and aligned to 64 bytes.")
      .def_static(
          "from_dlpack", [](const Array& values) { return values; }, "values"_a,
          "A view of an array of any library that speaks DLPack.")
      .def("crop", located(&Array::crop), "axis"_a, "begin"_a, "end"_a, "A view of begin:end along one axis.")
      .def("as_read_only", forward(&Array::as_read_only), "A view that no kernel takes as an output.")
      .def("copy", located(&Array::copy), "The same elements in a new array, which is dense and may be written.")
      .def("to", located(&Array::to), "device"_a, "A dense copy in a device's memory.")
      .def("device", forward(&Array::device), "Whose memory it is in: cpu or cuda.")
      .def(
          "shape", [](const Array& self) { return as_tuple(self.shape()); }, "The extents, outermost first.")
      .def(
          "strides", [](const Array& self) { return as_tuple(self.strides()); },
          "The elements between neighbours along each axis.")
      .def("is_dense", forward(&Array::is_dense), "Whether the elements lie in row-major order, with no gaps.")
      .def("is_read_only", forward(&Array::is_read_only), "Whether kernels refuse it as an output.")
      .def("dtype", forward(&Array::dtype), "The type of the elements.")
      .def("size", forward(&Array::size), "The number of elements.")
      .def(
          "data", [](const Array& self) { return reinterpret_cast<uintptr_t>(self.data()); },
          "The address of the first element.")
      .def("values", as_numpy, nb::sig("def values(self) -> numpy.typing.NDArray[typing.Any]"),
           "The elements, as a NumPy array that shares them.")
      .def(
          "__array__",
          [](const Array& self, nb::handle type, std::optional<bool> copy) {
            const nb::object view = as_numpy(copy.value_or(false) ? self.copy() : self);
            return type.is_none() ? view : view.attr("astype")(type, "copy"_a = false);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__", lend, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", dlpack_device)
      .def("__getstate__", state_of)
      .def("__setstate__", restore_array)
      .def("__repr__", [](const Array& self) {
        return nb::str("<taut.Array {}{}{}{}>")
            .format(printed(self.dtype()), as_tuple(self.shape()), self->is_on_gpu() ? " on cuda" : "",
                    self.is_read_only() ? ", read-only" : "");
      });
}

}  // namespace

bool is_numpy_array(nb::handle value) {
  import_numpy();
  return PyArray_Check(value.ptr());
}

Array array_from(nb::handle values) {
  if (nb::isinstance<ArrayObject>(values)) return nb::cast<const ArrayObject&>(values).array;
  if (is_numpy_array(values)) return array_of_numpy(values);
  if (PyCapsule_CheckExact(values.ptr())) return take_capsule(values);
  return array_from(helper("exported")(values));
}

detail::View view_of_numpy(nb::handle values, std::pmr::memory_resource& memory) {
  auto* array = reinterpret_cast<PyArrayObject*>(values.ptr());
  const DType type = type_of_elements(array);
  const int width = detail::type_traits(type).bytes;
  const size_t rank = PyArray_NDIM(array);
  int64_t* shape = std::pmr::polymorphic_allocator<int64_t>(&memory).allocate(2 * rank);
  int64_t* strides = shape + rank;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t bytes = PyArray_STRIDES(array)[axis];
    shape[axis] = PyArray_DIMS(array)[axis];
    strides[axis] = bytes / width;
    if (shape[axis] <= 1 || bytes % width == 0) continue;
    throw Error({},
                "a stride of the array is " + std::to_string(bytes) + " bytes, which is no whole number of elements",
                "", "pass its copy()");
  }
  detail::View view = detail::view_of("the array", PyArray_DATA(array), {shape, rank}, type, {});
  detail::set_strides("the array", view, strides, {});
  view.is_read_only = !PyArray_ISWRITEABLE(array);
  return view;
}

nb::object as_numpy(const Array& array) {
  require_on_cpu(array);
  std::vector<int64_t> strides = array.strides();
  for (int64_t& stride : strides) stride *= byte_size(array.dtype());
  const nb::object view = new_numpy_array(array.shape(), array.dtype(), strides.data(), array.data(),
                                          array.is_read_only() ? 0 : NPY_ARRAY_WRITEABLE);
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(view.ptr()), nb::cast(array).release().ptr());
  return view;
}

nb::object empty_like(nb::handle example, std::span<const int64_t> shape, DType type) {
  if (example.is_valid() && !is_numpy_array(example)) {
    const std::vector extents(shape.begin(), shape.end());
    if (nb::isinstance<ArrayObject>(example)) return nb::cast(Array(extents, type, {}));
    if (nb::object tensor = helper("empty_if_torch")(example, extents, type); !tensor.is_none()) return tensor;
  }
  return new_numpy_array(shape, type, nullptr, nullptr, 0);
}

void bind_arrays(nb::module_& m) {
  bind_array(m);
  keywords<NpyOptions>(Option{"dtype", &NpyOptions::dtype}, Option{"notice", &NpyOptions::notice})
      .def(
          m, "load_npy",
          +[](const std::filesystem::path& path, const NpyOptions& options, Location where) {
            return load_npy(path, options, where);
          },
          "path"_a, "Reads a .npy file, as `dtype` if that is given. `notice` is told of a conversion.");
  m.def(
      "save_npy", [](const std::filesystem::path& path, const Array& array) { save_npy(path, array); }, "path"_a,
      "array"_a, "Writes a whole .npy file, or else leaves what was there.");
}

}  // namespace taut::python
