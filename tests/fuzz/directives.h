// Draws one directive and applies it to a random program.
//
// Most directives suit the schedule so far, or nearly every long schedule would be refused and prove little. A few are
// drawn blindly, to try the refusals. To add a primitive, write a member that draws it and put that on the menu.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/fuzz/program.h"
#include "tests/fuzz/schedule_view.h"

namespace taut::fuzz {

class RandomDirective {
 public:
  RandomDirective(RandomProgram& program, Choices& choose)
      : program_(program), s_(program.schedule), view_(program), choose_(choose) {}

  void apply();
  // In gpu_directives.cc.
  void give_to_gpu(const Tensor& tensor);

 private:
  // Each of these makes its call on `tensor_`, or nothing if it does not suit. These are in loop_directives.cc.
  void split();
  void fuse();
  void tile();
  void reorder();
  void vectorize();
  void tile_in_registers();
  void unroll();
  void parallel();
  void prefetch();
  void stream_stores();
  // And these are in stage_directives.cc.
  void compute_at();
  void store();
  void compute_inline();
  void compute_root();
  void cache_read();
  void pack();
  void precompute();
  void cache_write();
  void rfactor();
  void lay_out();
  void limit_storage();
  void declare_scope();
  void clone_in();
  // And these in accelerator_directives.cc.
  void tensorize();
  void ring_buffer();
  void copy_with();
  void stage_through_engine();
  // And these in gpu_directives.cc.
  void stage_in_shared_memory();
  void give_to_blocks();
  void give_to_threads();
  void mark_for_gpu(detail::LoopKind kind, size_t position);
  bool may_be_shared_on_gpu(size_t position, detail::LoopKind kind) const;
  // On a GPU "local" would insist on a place.
  std::string scope() const { return program_.device == Device::cpu ? "local" : "staged"; }

  // Makes a call, which may give a new stage, and adds its text to the script. A refusal must change nothing.
  void attempt(const std::string& text, const std::function<Tensor()>& call);
  // The same for a member of the Stage of `tensor_`.
  void direct(const std::string& text, const std::function<void(const Stage&)>& call);
  using Attach = Stage (Stage::*)(const Stage&, const Axis&, Location) const;
  void place(std::string_view name, Attach primitive, const LoopLevel& level);

  // The position of a serial loop for which `is_suitable` holds.
  std::optional<size_t> any_loop(const std::function<bool(size_t position)>& is_suitable);
  // That of a loop with a serial one directly inside, where both reduce or neither does.
  std::optional<size_t> any_pair();
  std::optional<Tensor> any_source_to_copy();
  std::vector<Tensor> any_readers_of(const Tensor& source);
  int any_factor();
  int any_capacity();

  bool suits(bool condition) const { return is_blind_ || condition; }
  const detail::StageData& data(const Tensor& tensor) const { return view_.data(tensor); }
  const detail::StageData& data() const { return data(tensor_); }
  Axis loop(size_t position) const { return data().leaves[position].axis; }
  bool is_associative_scan() const {
    return data().formula.is<detail::Formula::Scan>() && data().formula.combiner().algebra != Algebra::sequential;
  }
  bool is_movable() const {
    return !data().has_fixed_storage() && (data().formula.is_per_element() || data().formula.takes_windows());
  }
  bool commutes() const {
    return data().formula.combiner().algebra == Algebra::commutative && !data().formula.is<detail::Formula::Scan>();
  }

  // "s[t1]" and "s[t1].loops()[2]"
  std::string stage_text(const Tensor& tensor) const { return "s[" + program_.variables.at(tensor) + "]"; }
  std::string loop_text(const Tensor& tensor, size_t position) const {
    return stage_text(tensor) + ".loops()[" + std::to_string(position) + "]";
  }
  std::string loop_text(size_t position) const { return loop_text(tensor_, position); }

  RandomProgram& program_;
  Schedule& s_;
  const ScheduleView view_;
  Choices& choose_;
  Tensor tensor_;
  bool is_blind_ = false;
  bool has_called_ = false;
};

}  // namespace taut::fuzz
