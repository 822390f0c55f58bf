// What version 2 of the C interface adds. interface_1/ holds a kernel that was exported under version 1.
#include <dlfcn.h>
#include <taut/call.h>

#include "tests/arguments/views.h"
#include "tests/export/with_kernel.h"

namespace taut::test {
namespace {

// Gives each output a new Array.
struct Allocator {
  static int allocate(void* host, int64_t position, DLTensor* tensor) {
    auto& self = *static_cast<Allocator*>(host);
    self.positions.push_back(position);
    self.arrays.emplace_back(std::vector(tensor->shape, tensor->shape + tensor->ndim), DType::f32);
    tensor->data = self.arrays.back().data();
    return self.status;
  }

  std::vector<int64_t> positions;
  std::vector<Array> arrays;
  int status = 0;
};

class Interface : public WithKernel {
 protected:
  void load(const Schedule& schedule, const std::vector<Tensor>& arguments, const ExportOptions& options = {}) {
    export_kernel(schedule, arguments, path("libk.so"), options);
    library_.reset(dlopen(path("libk.so").c_str(), RTLD_NOW), dlclose);
  }
  int run(const std::vector<TautArgument>& arguments, const TautCallOptions* options = nullptr) const {
    using Function = int(const TautArgument*, int64_t, const TautCallOptions*);
    return reinterpret_cast<Function*>(dlsym(library_.get(), "k_run_with"))(arguments.data(), std::ssize(arguments),
                                                                            options);
  }
  std::string fault_of(const std::vector<TautArgument>& arguments, const TautCallOptions* options = nullptr,
                       int status = TAUT_FAILED) const {
    EXPECT_EQ(run(arguments, options), status);
    return taut_last_error();
  }
  // It is valid until the test ends.
  TautArgument lent(const Array& array) {
    DLManagedTensorVersioned* tensor = array.to_dlpack_versioned();
    loans_.push_back(Array::from_dlpack_versioned(tensor));
    return taut_versioned_tensor(tensor);
  }

  std::shared_ptr<void> library_;
  std::vector<Array> loans_;
  Allocator allocator_;
  TautCallOptions options_{TAUT_INTERFACE_VERSION, {kDLCPU, 0}, nullptr, Allocator::allocate, &allocator_, 0};
  const Array in_ = counting(DType::f32, {2, 3}), out_ = Array({2, 3}, DType::f32);
};

TEST_F(Interface, TakesNumbersAndAllocatesOutputs) {
  const Tensor scale = placeholder({}, DType::f32, "scale");
  const Tensor c = compute({2 * n_}, [&](Expr i) { return b_(i / 2, 0) * scale(); }, "C");
  load(Schedule({b_, c}), {a_, scale, b_, c});
  ASSERT_EQ(run({lent(in_), taut_real(0.5), lent(out_), taut_new_output()}, &options_), TAUT_OK) << taut_last_error();
  EXPECT_THAT(numbers_of(allocator_.arrays.back()), ElementsAre(0.5, 0.5, 2, 2));
  ASSERT_EQ(run({lent(in_), taut_integer(-1), taut_new_output(), taut_new_output()}, &options_), TAUT_OK);
  EXPECT_THAT(numbers_of(allocator_.arrays.back()), ElementsAre(-1, -1, -4, -4));
  options_.only_shapes = 1;
  ASSERT_EQ(run({lent(in_), taut_unsigned(1), taut_new_output(), taut_new_output()}, &options_), TAUT_OK);
  EXPECT_THAT(numbers_of(allocator_.arrays.back()), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(allocator_.positions, ElementsAre(3, 2, 3, 2, 3));
}

TEST_F(Interface, RefusesEachMisuseAndWritesNothing) {
  load(s_, {a_, b_});
  EXPECT_THAT(fault_of({lent(in_), lent(out_.as_read_only())}), HasSubstr("(B) is an output, but is read-only"));
  EXPECT_THAT(fault_of({lent(in_)}), HasSubstr("needs 2 arrays, but got 1"));
  EXPECT_THAT(fault_of({lent(in_), {}}), HasSubstr("unknown kind 0"));
  EXPECT_THAT(fault_of({taut_real(1), lent(out_)}), HasSubstr("is the number"));
  EXPECT_THAT(fault_of({lent(in_), taut_versioned_tensor(nullptr)}), HasSubstr("(B) is null"));
  EXPECT_THAT(fault_of({lent(in_), taut_new_output()}), HasSubstr("set TautCallOptions::allocate"));
  EXPECT_THAT(fault_of({taut_new_output(), lent(out_)}, &options_), HasSubstr("(A) is an input"));
  allocator_.status = 12;
  EXPECT_THAT(fault_of({lent(in_), taut_new_output()}, &options_),
              HasSubstr("as f32 (2, 3): its function returned 12"));

  const std::vector<TautArgument> good{lent(in_), lent(out_)};
  options_.stream = this;
  EXPECT_THAT(fault_of(good, &options_, TAUT_UNSUPPORTED), HasSubstr("is given a stream"));
  options_.stream = nullptr;
  options_.device.device_type = kDLCUDA;
  EXPECT_THAT(fault_of(good, &options_, TAUT_UNSUPPORTED), HasSubstr("a device of type 2"));
  options_.version = TAUT_INTERFACE_VERSION + 1;
  EXPECT_THAT(fault_of(good, &options_, TAUT_UNSUPPORTED), HasSubstr("newer libtaut_runtime"));
  options_.version = 0;
  EXPECT_THAT(fault_of(good, &options_), HasSubstr("set it to TAUT_INTERFACE_VERSION"));
  EXPECT_THAT(numbers_of(out_), Each(0));
}

TEST_F(Interface, TheArgumentsThatAreNamedTakeAnyStrides) {
  s_[b_].vectorize(b_.axis(1));
  s_[b_].parallel(b_.axis(0));
  load(s_, {a_, b_}, {.strided = {a_}});
  for (const std::vector<int64_t>& strides : {std::vector<int64_t>{3, 1}, {-5, 1}, {1, 2}}) {
    const Array out({2, 3}, DType::f32);
    EXPECT_EQ(run({lent(Spread(in_, strides).view()), lent(out)}), TAUT_OK) << taut_last_error();
    EXPECT_THAT(numbers_of(out), ElementsAre(1, 2, 3, 4, 5, 6));
  }
  EXPECT_THAT(fault_of({lent(in_), lent(Spread(out_, {5, 1}).view())}), HasSubstr("(B) is not dense"));
  EXPECT_THAT(contents_of(path("k.h")), HasSubstr("in_A: f32 (n, 3), with any strides"));
  EXPECT_REFUSED(export_kernel(s_, {a_, b_}, path("k.o"), {.strided = {op::relu(a_)}}), here(), "no argument");
}

TEST_F(Interface, AppendsInPlace) {
  const Tensor past = placeholder({2, n_}, DType::f32), token = placeholder({2, 1}, DType::f32);
  const Tensor present = op::concat({past, token}, 1);
  load(Schedule({present}), {past, token, present}, {.build = {.in_place = {{past, present}}}, .strided = {past}});
  for (int t = 0; t < 3; ++t) {
    ASSERT_EQ(run({lent(out_.crop(1, 0, t)), lent(counting(DType::f32, {2, 1}, 10 * t)), lent(out_.crop(1, 0, t + 1))}),
              TAUT_OK)
        << taut_last_error();
  }
  EXPECT_THAT(numbers_of(out_), ElementsAre(0, 10, 20, 1, 11, 21));
  EXPECT_THAT(fault_of({lent(in_.crop(1, 0, 2)), lent(Array({2, 1}, DType::f32)), lent(out_)}), HasSubstr("in place"));
}

}  // namespace
}  // namespace taut::test
