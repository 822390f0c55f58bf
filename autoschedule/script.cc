#include "autoschedule/script.h"

#include <fmt/format.h>

#include "schedule/stage_data.h"

namespace taut::detail {

Script::Script(Schedule& schedule, Location where) : schedule_(schedule), where_(where) {
  for (const Tensor& stage : schedule.tensors()) positions_.emplace(stage.shared().get(), positions_.size());
}

std::string Script::text() const {
  return lines_.empty() ? "" : "{\n  const std::vector<Tensor> stages = s.tensors();\n" + lines_ + "}\n";
}

void Script::blank_line() {
  if (!lines_.empty() && !lines_.ends_with("\n\n")) lines_ += "\n";
}

// The last words of the name, in letters and digits. The number keeps it from being a keyword.
std::string Script::new_variable(const std::string& name) {
  constexpr size_t longest = 40;
  std::string text;
  for (const char c : name + "_") {
    const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (is_letter || (c >= '0' && c <= '9')) {
      text += c;
    } else if (!text.empty() && text.back() != '_') {
      text += '_';
    }
  }
  while (text.size() > longest || (!text.empty() && text[0] <= '9')) text.erase(0, text.find('_') + 1);
  return fmt::format("{}{}", text.empty() ? "t_" : text, ++variables_);
}

const std::string& Script::name(const Tensor& tensor) {
  const auto [entry, is_new] = tensors_.try_emplace(tensor.shared().get());
  if (is_new) {
    entry->second = new_variable(tensor->name);
    lines_ += fmt::format("  const Tensor {} = stages[{}];\n", entry->second, positions_.at(entry->first));
  }
  return entry->second;
}

std::string Script::name(const Tensor& tensor, const Axis& axis) {
  const Formula& formula = tensor->formula;
  for (size_t d = 0; d < formula.axes.size(); ++d) {
    if (formula.axes[d].same_as(axis)) return fmt::format("{}.axis({})", name(tensor), d);
  }
  for (size_t d = 0; d < formula.ranges().size(); ++d) {
    if (formula.ranges()[d].axis.same_as(axis)) return fmt::format("{}.reduce_axis({})", name(tensor), d);
  }
  return loops_.at(axis);
}

std::string Script::names(const Tensor& tensor, const std::vector<Axis>& axes) {
  std::vector<std::string> all;
  for (const Axis& axis : axes) all.push_back(name(tensor, axis));
  return fmt::format("{{{}}}", fmt::join(all, ", "));
}

void Script::call(const Tensor& tensor, const std::string& primitive, const std::string& arguments,
                  const std::string& result) {
  const std::string& stage = name(tensor);
  lines_ += fmt::format("  {}s[{}].{}({});\n", result, stage, primitive, arguments);
}

std::pair<Axis, Axis> Script::split(const Tensor& tensor, const Axis& axis, int64_t factor) {
  const auto [outer, inner] = schedule_[tensor].split(axis, factor, {}, where_);
  const std::string whole = name(tensor, axis);
  for (const Axis& part : {outer, inner}) loops_[part] = new_variable(part.name());
  call(tensor, "split", fmt::format("{}, {}", whole, factor),
       fmt::format("const auto [{}, {}] = ", loops_[outer], loops_[inner]));
  return {outer, inner};
}

Axis Script::fuse(const Tensor& tensor, const std::vector<Axis>& axes) {
  if (axes.size() == 1) return axes[0];
  const Axis fused = schedule_[tensor].fuse(axes, where_);
  const std::string parts = names(tensor, axes);
  call(tensor, "fuse", parts, fmt::format("const Axis {} = ", loops_[fused] = new_variable(fused.name())));
  return fused;
}

void Script::reorder(const Tensor& tensor, const std::vector<Axis>& axes) {
  schedule_[tensor].reorder(axes, where_);
  call(tensor, "reorder", names(tensor, axes));
}

void Script::vectorize(const Tensor& tensor, const Axis& axis) {
  schedule_[tensor].vectorize(axis, where_);
  call(tensor, "vectorize", name(tensor, axis));
}

void Script::unroll(const Tensor& tensor, const Axis& axis) {
  schedule_[tensor].unroll(axis, where_);
  call(tensor, "unroll", name(tensor, axis));
}

void Script::parallel(const Tensor& tensor, const Axis& axis) {
  schedule_[tensor].parallel(axis, where_);
  call(tensor, "parallel", name(tensor, axis));
}

void Script::compute_at(const Tensor& tensor, const Tensor& host, const Axis& axis) {
  schedule_[tensor].compute_at(schedule_[host], axis, where_);
  const std::string& stage = name(host);
  call(tensor, "compute_at", fmt::format("s[{}], {}", stage, name(host, axis)));
}

void Script::compute_inline(const Tensor& tensor) {
  schedule_[tensor].compute_inline(where_);
  call(tensor, "compute_inline", "");
}

void Script::store_innermost(const Tensor& tensor, int d) {
  std::vector<Axis> axes(tensor->formula.axes.begin() + d, tensor->formula.axes.end());
  if (axes.size() == 1) return;
  std::ranges::rotate(axes, axes.begin() + 1);
  schedule_[tensor].reorder_storage(axes, where_);
  call(tensor, "reorder_storage", names(tensor, axes));
}

void Script::stream_stores(const Tensor& tensor) {
  schedule_[tensor].stream_stores(where_);
  call(tensor, "stream_stores", "");
}

Tensor Script::cache_read(const Tensor& source, const Tensor& reader) {
  const Tensor cache = schedule_.cache_read(source, "panel", {reader}, where_);
  const std::array<std::string, 3> words{name(source), name(reader),
                                         tensors_[cache.shared().get()] = new_variable(cache.name())};
  lines_ += fmt::format("  const Tensor {2} = s.cache_read({0}, \"panel\", {{{1}}});\n", words[0], words[1], words[2]);
  return cache;
}

Tensor Script::pack(const Tensor& source, int d, int64_t width, const Tensor& reader) {
  const Tensor packed = schedule_.pack(source, source.axis(d), width, {reader}, where_);
  const std::array<std::string, 3> words{name(source), name(reader),
                                         tensors_[packed.shared().get()] = new_variable(packed.name())};
  lines_ += fmt::format("  const Tensor {2} = s.pack({0}, {0}.axis({3}), {4}, {{{1}}});\n", words[0], words[1],
                        words[2], d, width);
  return packed;
}

void Script::precompute(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) return;
  schedule_.precompute(tensors, where_);
  std::vector<std::string> all;
  for (const Tensor& tensor : tensors) all.push_back(name(tensor));
  lines_ += fmt::format("  s.precompute({{{}}});\n", fmt::join(all, ",\n                "));
}

}  // namespace taut::detail
