// Calls the public primitives, and writes each call down as C++.
#pragma once

#include <taut/schedule.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace taut::detail {

class Script {
 public:
  Script(Schedule& schedule, Location where);

  // One block, for a Schedule called `s`.
  std::string text() const;
  // Starts a paragraph.
  void blank_line();

  std::pair<Axis, Axis> split(const Tensor& tensor, const Axis& axis, int64_t factor);
  Axis fuse(const Tensor& tensor, const std::vector<Axis>& axes);
  void reorder(const Tensor& tensor, const std::vector<Axis>& axes);
  void vectorize(const Tensor& tensor, const Axis& axis);
  void unroll(const Tensor& tensor, const Axis& axis);
  void parallel(const Tensor& tensor, const Axis& axis);
  void compute_at(const Tensor& tensor, const Tensor& host, const Axis& axis);
  void compute_inline(const Tensor& tensor);
  // Makes an axis the innermost in memory.
  void store_innermost(const Tensor& tensor, int d);
  void stream_stores(const Tensor& tensor);
  Tensor cache_read(const Tensor& source, const Tensor& reader);
  Tensor pack(const Tensor& source, int d, int64_t width, const Tensor& reader);
  void precompute(const std::vector<Tensor>& tensors);

 private:
  std::string new_variable(const std::string& name);
  const std::string& name(const Tensor& tensor);
  std::string name(const Tensor& tensor, const Axis& axis);
  std::string names(const Tensor& tensor, const std::vector<Axis>& axes);
  void call(const Tensor& tensor, const std::string& primitive, const std::string& arguments,
            const std::string& result = {});

  Schedule& schedule_;
  Location where_;
  std::unordered_map<const Definition*, size_t> positions_;  // In `tensors()`, before any call.
  std::unordered_map<const Definition*, std::string> tensors_;
  std::unordered_map<Axis, std::string> loops_;
  size_t variables_ = 0;
  std::string lines_;
};

}  // namespace taut::detail
