// MatMulNBits: a product with weights of a few bits, of which each block along the depth has a scale and a zero point.
// Those are applied to the block's sum and not to each weight, so the weights are only ever read as they are packed:
//
//   dots(m, n, block) = sum over k in the block of x(m, k) * code(n, k)
//   y(m, n)           = sum over the blocks of (dots - zero(n, block) * sum of x(m, k)) * scale(n, block)
//
// The codes and scales are put in the order in which they are read: in panels of columns, which are the lanes.
#include "onnx/operators/operand_shapes.h"
#include "onnx/operators/quantization.h"
#include "te/expr/node.h"

namespace taut::importer {
namespace {

// The accuracy level that lets each block of x be rounded to i8.
constexpr int64_t accuracy_of_bytes = 4;
constexpr int64_t panel_columns = 64;

class PackedWeights {
 public:
  explicit PackedWeights(const Node& node)
      : depth(count_attribute(node, "K")),
        columns(count_attribute(node, "N")),
        bits_(field_bits(node)),
        block_size_(count_attribute(node, "block_size")),
        blocks_((depth + block_size_ - 1) / block_size_),
        bytes_(block_size_ * bits_ / 8) {
    if (block_size_ % 16 != 0) throw Error("its block_size is not a multiple of 16");
    if (node.input(1).dtype() != DType::u8) throw Error("its weights are not uint8");
    codes_ = with_shape(node.input(1), {columns, blocks_, bytes_}, "its weights");
    scales_ = by_column(node.input(2), blocks_, "its scales");
    if (!node.has_input(3)) return;
    const bool are_packed = node.input(3).dtype() == DType::u8;
    zeros_ = by_column(node.input(3), are_packed ? detail::ceil_div(blocks_ * bits_, 8) : blocks_, "its zero points");
    // In bytes of their own, they are read as the scales are.
    const auto unpacked = [&](const Expr& n, const Expr& block) { return field_at(zeros_, {n, block}, bits_); };
    if (are_packed) zeros_ = compute({columns, blocks_}, unpacked, "zeros");
  }

  // x is a matrix of f32.
  Tensor product(const Tensor& x, bool rounds_to_bytes) const {
    const Expr rows = x.shape()[0];
    const int64_t fields = 8 / bits_;
    // x in the order of the codes: all that lie lowest in their bytes come first.
    const auto arranged = [&](const Expr& m, const Expr& block, const Expr& field, const Expr& byte) {
      const Expr k = (block * block_size_) + (byte * fields) + field;
      return depth % block_size_ == 0 ? x(m, k) : select(k < depth, x(m, k), 0);
    };
    const Tuple shape{rows, blocks_, fields, bytes_};
    Tensor values = compute(shape, arranged, "values");
    const Axis byte = reduce_axis(bytes_, "byte"), field = reduce_axis(fields, "field");

    Tensor steps;  // What one unit of a rounded value stands for.
    if (rounds_to_bytes) {
      const auto peak = [&](const Expr& m, const Expr& block) {
        return reduce_max(abs(values(m, block, field, byte)), {field, byte});
      };
      const Tensor peaks = compute({rows, blocks_}, peak, "peaks");
      steps = op::divide(peaks, 127);
      const auto rounded = [&](const Tuple& i) {
        return cast(DType::i8, round(values(i) * (127 / peaks(i[0], i[1]))));
      };
      values = compute(shape, rounded, "rounded");
    }

    const DType type = rounds_to_bytes ? DType::i32 : DType::f32;
    const auto total = [&](const Expr& m, const Expr& block) {
      return sum(cast(type, values(m, block, field, byte)), {field, byte}, {.result = DType::f32});
    };
    const Tensor totals = compute({rows, blocks_}, total, "totals");
    // An instruction for dot products takes four neighbouring bytes for each lane.
    const int64_t run = rounds_to_bytes && bytes_ % 4 == 0 ? 4 : 1;
    const Expr panels = detail::ceil_div(columns, panel_columns);
    const auto code_at = [&](const Tuple& i) { return codes_(column_at(i[0], i[3]), i[1], (i[2] * run) + i[4]); };
    const Tensor codes = compute({panels, blocks_, bytes_ / run, panel_columns, run}, code_at, "codes");
    const auto dot = [&](const Expr& panel, const Expr& m, const Expr& block, const Expr& n) {
      const Axis part = reduce_axis(bytes_ / run, "part"), k = reduce_axis(run, "k");
      const Expr code = (codes(panel, block, part, n, k) >> cast(DType::u8, field * bits_)) & ((1 << bits_) - 1);
      return sum(cast(type, code) * cast(type, values(m, block, field, (part * run) + k)), {part, field, k});
    };
    const Tensor dots = compute({panels, rows, blocks_, panel_columns}, dot, "dots");
    const Tensor scales = in_panels(scales_, "scales"),
                 zeros = zeros_.defined() ? in_panels(zeros_, "zeros") : Tensor();
    const auto scaled = [&](const Expr& panel, const Expr& m, const Expr& n) {
      const Axis block = reduce_axis(blocks_, "block");
      const Expr zero = zeros.defined() ? zeros(panel, block, n) : Expr(1 << (bits_ - 1));
      const Expr centred = cast(DType::f32, dots(panel, m, block, n)) - (cast(DType::f32, zero) * totals(m, block));
      const Expr scale = cast(DType::f32, scales(panel, block, n));
      return sum(centred * (rounds_to_bytes ? scale * steps(m, block) : scale), {block});
    };
    const Tensor sums = compute({panels, rows, panel_columns}, scaled, "sums");
    return compute(
        {rows, columns}, [&](const Expr& m, const Expr& n) { return sums(n / panel_columns, m, n % panel_columns); },
        "columns");
  }

  // Each position along the depth says which block's parameters are its own.
  Tensor product_in_groups(const Tensor& x, const Tensor& groups) const {
    if (!is_integer(groups.dtype())) throw Error("its g_idx are not integers");
    with_rank(groups, 1, "its g_idx");
    return compute(
        {x.shape()[0], columns},
        [&](const Expr& m, const Expr& n) {
          const Axis k = reduce_axis(depth, "k");
          const Expr code = cast(DType::f32, field_at(codes_, {n, k / block_size_, k % block_size_}, bits_));
          return sum(x(m, k) * ((code - zero(n, groups(k))) * scale(n, groups(k))), {k});
        },
        "sums");
  }

  int64_t depth, columns;

 private:
  // Older files hold these flat.
  Tensor by_column(const Tensor& parameter, const Expr& each, const std::string& what) const {
    if (parameter.rank() != 1) return with_shape(parameter, {columns, each}, what);
    return op::reshape(with_shape(parameter, {columns * each}, what), {columns, each});
  }

  // The last column fills up the last panel.
  Expr column_at(const Expr& panel, const Expr& n) const {
    const Expr column = (panel * panel_columns) + n;
    return columns % panel_columns == 0 ? column : min(column, columns - 1);
  }

  Tensor in_panels(const Tensor& parameter, const char* name) const {
    const auto element = [&](const Expr& panel, const Expr& block, const Expr& n) {
      return parameter(column_at(panel, n), block);
    };
    return compute({detail::ceil_div(columns, panel_columns), blocks_, panel_columns}, element, name);
  }

  Expr scale(const Expr& n, const Expr& block) const { return cast(DType::f32, scales_(n, block)); }
  Expr zero(const Expr& n, const Expr& block) const {
    return cast(DType::f32, zeros_.defined() ? zeros_(n, block) : Expr(1 << (bits_ - 1)));
  }

  int64_t bits_, block_size_, blocks_, bytes_;
  Tensor codes_, scales_, zeros_;
};

Tensors matmul_n_bits(const Node& node) {
  if (flag(node, "weight_prepacked")) {
    throw detail::UnsupportedOnnx("weights that are packed for a GPU are not supported");
  }
  const PackedWeights weights(node);
  Tuple shape(std::max(node.input(0).rank(), 1));
  shape.back() = weights.depth;
  const Tensor x = with_shape(node.input(0), shape, "its input");
  if (!is_float(x.dtype())) throw Error("its input is not of floats");

  const Tensor rows = op::batch_flatten(to_type(x, DType::f32), x.rank() - 1);
  Tensor y = node.has_input(4)
                 ? weights.product_in_groups(rows, node.input(4))
                 : weights.product(rows, node.attribute<int64_t>("accuracy_level", 0) == accuracy_of_bytes);
  if (node.has_input(5)) y = op::add(y, to_type(with_shape(node.input(5), {weights.columns}, "its bias"), DType::f32));
  shape = x.shape();
  shape.back() = weights.columns;
  return {op::reshape(to_type(y, x.dtype()), shape)};
}

}  // namespace

Operators packed_matmul_operators() {
  return {{"com.microsoft.MatMulNBits",
           {matmul_n_bits, {"K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked"}}}};
}

}  // namespace taut::importer
