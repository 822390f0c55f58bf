// A reduction whose tiles go to tensor cores. Each iteration of its loops over threads is then a whole warp's, and the
// 32 threads each hold a fragment of every tile:
//
//   threads for warp: threads for lane: sums[warp, lane, 0..4] = 0
//   for k: threads for warp: threads for lane: a = its fragment of A;  b = of B;  sums = multiply(a, b, sums)
//   threads for warp: threads for lane: for each of its sums: C[row, column] = sum
//
// A factor is cut into matrices of 8 lines of 16 bytes along the depth. Of each, thread l has one register: the bytes
// from 4 * (l % 4) on, of line l / 4. Its sums are those of the rows l / 4 and l / 4 + 8, at 2 * (l % 4) and the next.
#include <ranges>

#include "lower/gpu/alignment.h"
#include "lower/gpu/nests.h"
#include "lower/match_intrinsic.h"
#include "lower/states.h"
#include "runtime/limits.h"

namespace taut::detail {
namespace {

constexpr int64_t matrix_lines = 8, line_bytes = 16, sums_per_thread = 4;

Expr lies_in(const IntrinsicMatch::Pair& loop, const Expr& index) {
  return loop.side.begin <= index && index < loop.side.end;
}

Expr is_whole(const IntrinsicMatch::Pair& loop) { return loop.side.begin <= 0 && loop.extent <= loop.side.end; }

// One of the two factors of a tile, as lines along the depth: the rows of the first, or the columns of the second.
class Factor {
 public:
  Factor(const IntrinsicMatch& match, size_t number)
      : window_(match.inputs[number].window),
        line_stride_(window_.strides[number]),
        depth_stride_(window_.strides[1 - number]),
        lines_(match.loops[number]),
        depth_(match.loops[2]),
        width_(byte_size(window_.buffer->type)),
        fragment_(new_buffer(window_.buffer->name + ".fragment", DType::u32, integer(2 * matrices_across()))) {}

  const BufferRef& fragment() const { return fragment_; }
  std::vector<Expr> registers() const {
    std::vector<Expr> all;
    for (int64_t k = 0; k < fragment_->elements->payload; ++k) all.push_back(load(fragment_, integer(k)));
    return all;
  }

  Stmt loaded_by(const Expr& lane) const {
    const Stmt at_once = as_matrices(lane);
    return at_once.empty() ? by_elements(lane)
                           : if_then(is_whole(lines_) && is_whole(depth_), at_once, by_elements(lane));
  }

 private:
  int64_t matrices_across() const { return lines_.extent / matrix_lines; }
  Expr first_line(const Expr& matrix) const { return matrix % matrices_across() * matrix_lines; }
  Expr first_step(const Expr& matrix) const { return matrix / matrices_across() * (line_bytes / width_); }

  Expr element(const Expr& line, const Expr& step, const Expr& guard = boolean(true)) const {
    return load(window_.buffer, window_.offset + (line * line_stride_) + (step * depth_stride_), guard);
  }

  // What lies past an edge is 0.
  Stmt by_elements(const Expr& lane) const {
    Store write{.targets = registers(), .values = {}};
    for (int64_t matrix = 0; matrix < std::ssize(write.targets); ++matrix) {
      Expr packed = zero(DType::u32);
      for (int64_t k = 0; k < 4 / width_; ++k) {
        const Expr line = first_line(integer(matrix)) + (lane / 4);
        const Expr step = first_step(integer(matrix)) + (lane % 4 * (4 / width_)) + k;
        const Expr is_there = lies_in(lines_, line) && lies_in(depth_, step);
        const Expr value = make(Op::select, {is_there, element(line, step, is_there), zero(window_.buffer->type)});
        const Expr bits = convert(DType::u32, bitcast(width_ == 2 ? DType::u16 : DType::u8, value));
        packed = packed | (bits << integer(8 * width_ * k, DType::u32));
      }
      write.values.push_back(packed);
    }
    return write;
  }

  // One instruction loads them all from shared memory. Each thread names 16 aligned bytes, which run along the depth,
  // or else across the lines.
  Stmt as_matrices(const Expr& lane) const {
    const bool is_transposed = depth_stride_.as_int() != 1;
    if (window_.buffer->scope != "shared" || (is_transposed && (line_stride_.as_int() != 1 || width_ != 2))) return {};
    const Expr matrix = lane / matrix_lines % fragment_->elements, row = lane % matrix_lines;
    const Expr start = is_transposed ? element(first_line(matrix), first_step(matrix) + row)
                                     : element(first_line(matrix) + row, first_step(matrix));
    if (known_alignment(start) < line_bytes) return {};
    return WarpCall{
        is_transposed ? WarpCall::Kind::load_transposed_matrices : WarpCall::Kind::load_matrices, registers(), {start}};
  }

  const StridedWindow& window_;
  Expr line_stride_, depth_stride_;
  const IntrinsicMatch::Pair &lines_, &depth_;
  int64_t width_;
  BufferRef fragment_;
};

WarpCall::Kind multiply_for(DType factors) {
  if (factors == DType::i8) return WarpCall::Kind::multiply_i8;
  return factors == DType::f16 ? WarpCall::Kind::multiply_f16 : WarpCall::Kind::multiply_bf16;
}

class TensorCoreReduction {
 public:
  TensorCoreReduction(const Nest& nest, const StatementBuilder& builder)
      : nest_(nest),
        builder_(builder),
        tile_(tensorized_loop(nest).value_or(0)),
        first_(std::min(first_loop_with_states(nest), tile_)),
        match_(match_intrinsic(nest, tile_, new_states(nest, "", tile_).at()[0], builder.buffers())) {
    std::vector<Loop> spatial;
    for (size_t k = 0; k < tile_; ++k) {
      if (has_sums(k)) spatial.push_back(nest.loops[k]);
    }
    sums_ = new_states(nest, ".sums", spatial, integer(warp_threads * sums_per_thread));
  }

  Stmt build() const {
    const auto for_each_tile = [&](const Stmt& body) {
      return builder_.some_loops(nest_, [&](size_t k) { return has_sums(k); }, in_warp(body));
    };
    const Store clear{own_sums(), std::vector(sums_per_thread, nest_.combiner.identity[0])};
    const Stmt updates = builder_.loops(nest_, first_, tile_, if_then(match_.box.is_reached, in_warp(multiply())));
    return builder_.loops(nest_, 0, first_,
                          block({for_each_tile(clear), updates, for_each_tile(results())}, sums_.buffers));
  }

 private:
  bool has_sums(size_t position) const {
    return first_ <= position && position < tile_ && !nest_.loops[position].reduces();
  }
  Stmt in_warp(const Stmt& body) const {
    return for_loop(lane_, integer(0), integer(warp_threads), LoopKind::gpu_threads, body);
  }

  std::vector<Expr> own_sums() const {
    std::vector<Expr> sums;
    for (int64_t k = 0; k < sums_per_thread; ++k) sums.push_back(sums_.at((lane_ * sums_per_thread) + k)[0]);
    return sums;
  }

  Stmt multiply() const {
    const Factor a(match_, 0), b(match_, 1);
    WarpCall call{multiply_for(match_.inputs[0].window.buffer->type), own_sums(), a.registers()};
    std::ranges::copy(b.registers(), std::back_inserter(call.operands));
    std::ranges::copy(call.targets, std::back_inserter(call.operands));
    return block({a.loaded_by(lane_), b.loaded_by(lane_), call}, {a.fragment(), b.fragment()});
  }

  // The loops of the tile give way to the thread's own points, and their guards stay.
  Stmt results() const {
    const Expr half = new_variable("half"), column = new_variable("column");
    const Expr sum = sums_.at((lane_ * sums_per_thread) + (half * 2) + column)[0];
    Stmt write = builder_.spatial_loops(nest_, tile_, builder_.write_results(nest_, nest_.combiner.results({sum})));
    const ExprMap points{{match_.loops[0].side.variable, (lane_ / 4) + (half * matrix_lines)},
                         {match_.loops[1].side.variable, (lane_ % 4 * 2) + column}};
    write = rewrite_bottom_up(write, [&](const Stmt& stmt) {
      const auto* loop = stmt.as<For>();
      if (!loop) return stmt;
      const Expr point = points.contains(loop->variable) ? points.at(loop->variable) : integer(0);
      return if_then(point < loop->end, substitute(loop->body, loop->variable, point));
    });
    return for_loop(half, integer(0), integer(2), LoopKind::unrolled,
                    for_loop(column, integer(0), integer(2), LoopKind::vectorized, write));
  }

  const Nest& nest_;
  const StatementBuilder& builder_;
  size_t tile_, first_;  // The positions of the tile's first loop, and of the first across which sums are kept.
  IntrinsicMatch match_;
  Expr lane_ = new_variable("lane");
  States sums_;
};

}  // namespace

Stmt lower_on_tensor_cores(const Nest& nest, const StatementBuilder& builder) {
  return TensorCoreReduction(nest, builder).build();
}

}  // namespace taut::detail
