// Pack and Unpack. Along one axis, each group of codes is the digits of one number, and those numbers lie side by side
// in words, with the lowest bit first. With a radix of 3 and groups of 2, each number takes 4 bits:
//
//   codes 1 2 0 1    are the numbers 7 3    and the byte 0x37
#include <fmt/format.h>

#include <bit>

#include "onnx/model.h"
#include "onnx/operators/operand_shapes.h"
#include "te/expr/node.h"

namespace taut::importer {
namespace {

struct CodeGroups {
  CodeGroups(const Node& node, DType word) : word_bits(int64_t{8} * byte_size(word)) {
    if (word != DType::u8 && word != DType::u32) throw Error("its words are neither uint8 nor uint32");
    const bool has_bits = node.has_attribute("bits");
    if (has_bits == node.has_attribute("radix") || has_bits == node.has_attribute("group_size")) {
      throw Error("it must have either bits, or both radix and group_size");
    }
    radix = has_bits ? 1 << std::min<int64_t>(count_attribute(node, "bits"), 9) : node.attribute<int64_t>("radix");
    if (radix < 2 || radix > 256) throw Error("a code must have from 2 to 256 values");
    size = count_attribute(node, "group_size", 1);
    int64_t power = 1;
    for (int64_t digit = 0; digit < size; ++digit) {
      powers.push_back(power);
      if (power > INT64_MAX / radix) throw Error(fmt::format("{} digits in base {} do not fit int64", size, radix));
      power *= radix;
    }
    width = std::bit_width(static_cast<uint64_t>(power - 1));
  }

  Expr words_for(const Expr& codes) const { return detail::ceil_div(detail::ceil_div(codes, size) * width, word_bits); }

  // What a digit counts for.
  Tensor places() const {
    const Array array({size}, DType::i64);
    std::ranges::copy(powers, array.values<int64_t>().begin());
    return constant(array);
  }

  int64_t word_bits;
  int64_t radix = 0, size = 0;
  int64_t width = 0;  // The bits of a group's number.
  Integers powers;
};

// Cuts one row of bits into fields of another width. A field is the sum of the parts that it has of each old one.
Tensor refielded(const Tensor& fields, int axis, int64_t old_width, int64_t width, const Expr& count) {
  Tuple shape = fields.shape();
  shape[axis] = count;
  return compute(
      shape,
      [&](Tuple i) {
        const Axis part = reduce_axis(detail::ceil_div(width - 1, old_width) + 1, "part");
        const Expr start = i[axis] * width;
        i[axis] = (start / old_width) + part;
        const Expr offset = (i[axis] * old_width) - start;
        const Expr bits = cast(DType::i64, fields(i));
        const Expr moved = select(offset < 0, bits >> -offset, bits << offset) & (INT64_MAX >> (63 - width));
        return sum(moved, {part}, {.where = i[axis] < fields.shape()[axis]});
      },
      "fields");
}

Tensors pack_codes(const Node& node) {
  const Tensor codes = node.input(0);
  if (codes.dtype() != DType::u8) throw Error("its codes are not uint8");
  const int axis = axis_of(node, -1, codes.rank());
  const DType word = detail::element_type(node.attribute<int64_t>("output_type", 2));
  const CodeGroups groups(node, word);
  const Expr count = codes.shape()[axis];
  const Tensor places = groups.places();
  Tuple shape = codes.shape();
  shape[axis] = detail::ceil_div(count, groups.size);
  const auto number = [&](Tuple i) {
    const Axis digit = reduce_axis(groups.size, "digit");
    i[axis] = (i[axis] * groups.size) + digit;
    return sum(cast(DType::i64, codes(i)) * places(digit), {digit}, {.where = i[axis] < count});
  };
  const Tensor numbers = groups.size == 1 ? codes : compute(shape, number, "numbers");
  return {op::cast(refielded(numbers, axis, groups.width, groups.word_bits, groups.words_for(count)), word)};
}

Tensors unpack_codes(const Node& node) {
  const int rank = node.input(0).rank();
  const int axis = axis_of(node, -1, rank);
  const CodeGroups groups(node, node.input(0).dtype());
  if (with_rank(node.input(1), 0, "its count").dtype() != DType::i64) throw Error("its count is not an int64");
  const Expr count = node.elements(1)[0];
  if (count.as_int().value_or(0) < 0 || count.as_int() > INT64_MAX / 64) throw Error("its count is out of range");
  Tuple shape(rank);
  shape[axis] = groups.words_for(count);
  const Tensor words = with_shape(node.input(0), shape, "its input");
  const Tensor numbers = refielded(words, axis, groups.word_bits, groups.width, detail::ceil_div(count, groups.size));
  const Tensor places = groups.places();
  shape = words.shape();
  shape[axis] = count;
  return {compute(shape, [&](Tuple i) {
    const Expr digit = i[axis] % groups.size;
    i[axis] = i[axis] / groups.size;
    return cast(DType::u8, groups.size == 1 ? numbers(i) : numbers(i) / places(digit) % groups.radix);
  })};
}

}  // namespace

Operators packing_operators() {
  return {
      {"Pack", {pack_codes, {"axis", "bits", "group_size", "output_type", "radix"}}},
      {"Unpack", {unpack_codes, {"axis", "bits", "group_size", "radix"}, {1}}},
  };
}

}  // namespace taut::importer
