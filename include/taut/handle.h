// What the public classes are made of. Nothing in taut::detail is part of the API, and neither is a constructor or a
// member that takes or gives one of the types that are only declared here.
#pragma once

#include <taut/error.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

namespace taut::detail {

struct ArrayData;
struct CompiledKernel;
struct Definition;
struct LoopProgram;
struct Node;
struct Plan;
struct ReducerData;
struct RegionData;
struct ScheduleData;

#pragma GCC visibility push(default)

[[noreturn]] void refuse_null_handle();

template <class Data>
class Handle {
 public:
  using is_taut_handle = void;

  Handle() = default;
  explicit Handle(std::shared_ptr<Data> data) : data_(std::move(data)) {}

  /// False for a default-constructed handle.
  bool defined() const { return data_ != nullptr; }
  /// Whether both name the same thing.
  bool same_as(const Handle& other) const { return data_ == other.data_; }
  /// Agrees with `same_as`.
  size_t hash() const { return std::hash<Data*>{}(data_.get()); }

  const std::shared_ptr<Data>& shared() const {
    if (!data_) refuse_null_handle();
    return data_;
  }
  Data* operator->() const { return shared().get(); }

 private:
  std::shared_ptr<Data> data_;
};

// A parameter that notes the caller's line, for an operator, which can have no default argument.
template <class T>
struct Located {
  Located(const T& value, Location where = Location::current()) : value(value), where(where) {}

  const T& value;
  Location where;
};

#pragma GCC visibility pop

template <class T>
concept Identified = requires { typename T::is_taut_handle; };

}  // namespace taut::detail

/// Handles are keys of unordered containers by identity.
template <taut::detail::Identified T>
struct std::hash<T> {
  size_t operator()(const T& handle) const { return handle.hash(); }
};

template <taut::detail::Identified T>
struct std::equal_to<T> {
  bool operator()(const T& a, const T& b) const { return a.same_as(b); }
};
