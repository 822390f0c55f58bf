// DequantizePacked, which decodes the blocks of GGUF files. A format is a row in a table, with a function that gives
// element j of a block. Most lay their codes out in planes. With codes of 4 bits in planes of 16 bytes:
//
//   codes 0 to 15 are the low halves of bytes 0 to 15, codes 16 to 31 their high halves, and code 32 starts on byte 16
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "onnx/model.h"
#include "onnx/operators/casts.h"
#include "onnx/operators/operand_shapes.h"

namespace taut::importer {
namespace {

// The fields of one block, by the offsets of their first bytes.
struct GgufBlock {
  Expr byte(const Expr& at) const { return cast(DType::i32, payload(start + at)); }
  Expr signed_byte(const Expr& at) const { return cast(DType::f32, cast(DType::i8, payload(start + at))); }
  Expr word(int at) const { return byte(at) | (byte(at + 1) << 8); }
  Expr half(int at) const { return cast(DType::f32, bitcast(DType::f16, cast(DType::u16, word(at)))); }
  Expr single(int at) const { return bitcast(DType::f32, word(at) | (word(at + 2) << 16)); }
  // Code j of those of this many bits that lie in planes of this many bytes.
  Expr code(const Expr& at, int bits, int plane, const Expr& j) const {
    const int planes = 8 / bits;
    const Expr holder = byte(at + (j / (plane * planes) * plane) + (j % plane));
    return (holder >> cast(DType::i32, j / plane % planes * bits)) & ((1 << bits) - 1);
  }

  Tensor payload;
  Expr start;
};

Expr real(const Expr& code) { return cast(DType::f32, code); }

Expr narrow_float(int64_t onnx_type, const Expr& code) {
  return decoded(*detail::narrow_type(onnx_type), cast(DType::u8, code));
}
Expr e2m1(const Expr& code) { return narrow_float(23, select(code == 8, 0, code)); }  // Here there is no -0.

// The 16 uneven levels of the IQ4 formats, which are i8, from the low byte of the first word on.
Expr uneven_level(const Expr& code) {
  const Expr levels =
      select(code < 8, cast(DType::u64, 0xf6ea'ddcf'bfad'9881), cast(DType::u64, 0x7159'4535'2619'0d01));
  return real(cast(DType::i8, levels >> cast(DType::u64, (code & 7) * 8)));
}

Expr five_bit_code(const GgufBlock& b, int at, const Expr& j) {
  return b.code(at + 4, 4, 16, j) | (b.code(at, 1, 1, j) << 4);
}

// Each 32 codes have a scale and a minimum of 6 bits. Those of the later half lie in two pieces.
Expr with_scale_and_minimum(const GgufBlock& b, const Expr& code, const Expr& j) {
  const Expr k = j / 32 % 4;
  const auto six_bits = [&](int at, int shift) {
    return real(select(j < 128, b.byte(at + k) & 63, ((b.byte(12 + k) >> shift) & 15) | ((b.byte(at + k) >> 6) << 4)));
  };
  return (b.half(0) * six_bits(4, 0) * real(code)) - (b.half(2) * six_bits(8, 4));
}

Expr q2_k(const GgufBlock& b, const Expr& j) {
  const Expr both = b.byte(j / 16);
  return (b.half(80) * real(both & 15) * real(b.code(16, 2, 32, j))) - (b.half(82) * real(both >> 4));
}

Expr q3_k(const GgufBlock& b, const Expr& j) {
  const Expr scale = (b.code(96, 4, 8, j / 16) | (b.code(104, 2, 4, j / 16) << 4)) - 32;
  return b.half(108) * real(scale) * real((b.code(32, 2, 32, j) | (b.code(0, 1, 32, j) << 2)) - 4);
}

Expr q6_k(const GgufBlock& b, const Expr& j) {
  const Expr code = b.code(0, 4, 64, j) | (b.code(128, 2, 32, j) << 4);
  return b.half(208) * b.signed_byte(192 + (j / 16)) * real(code - 32);
}

Expr iq4_xs(const GgufBlock& b, const Expr& j) {
  const Expr scale = (b.code(4, 4, 1, j / 32) | (b.code(2, 2, 1, j / 32) << 4)) - 32;
  return b.half(0) * real(scale) * uneven_level(b.code(8, 4, 16, j));
}

// A byte is a fraction of 256 whose first digits in base 3 are codes. The planes have 32, then 16, then 4 bytes.
Expr tq1_0(const GgufBlock& b, const Expr& j) {
  const Expr at = select(j < 160, j % 32, select(j < 240, 32 + (j % 16), 48 + (j % 4)));
  const Expr digit = select(j < 160, j / 32, select(j < 240, (j - 160) / 16, (j - 240) / 4));
  const Expr power_of_3 = cast(DType::i32, (cast(DType::i64, 0x51'1b'09'03'01) >> (8 * digit)) & 255);
  return b.half(52) * real(((((b.byte(at) * power_of_3) & 255) * 3) >> 8) - 1);
}

// The scale is a power of two. Its last code is a number too, which is too large for an f32 unless it is halved.
Expr mxfp4(const GgufBlock& b, const Expr& j) {
  const Expr halved = select(b.byte(0) == 255, narrow_float(24, 254), narrow_float(24, b.byte(0)) / 2);
  return halved * (2 * e2m1(b.code(1, 4, 16, j)));
}

// The scale is a float8e4m3fn without its sign. Its last code is 0, or with the sign bit 480.
Expr nvfp4(const GgufBlock& b, const Expr& j) {
  const Expr code = b.byte(j / 16);
  return select(code == 127, 0, select(code == 255, 480, narrow_float(17, code & 127))) * e2m1(b.code(4, 4, 8, j));
}

struct GgufFormat {
  int64_t elements, bytes;  // Of a block.
  Expr (*element)(const GgufBlock& b, const Expr& j);
};

GgufFormat gguf_format(const Node& node) {
  using B = const GgufBlock&;
  using J = const Expr&;
  node.attribute<std::string>("format");  // It has no default.
  return choice<GgufFormat>(
      node, "format",
      {{"gguf:q1_0", {128, 18, [](B b, J j) { return select(b.code(2, 1, 1, j) != 0, b.half(0), -b.half(0)); }}},
       {"gguf:q2_0", {64, 18, [](B b, J j) { return b.half(0) * real(b.code(2, 2, 1, j) - 1); }}},
       {"gguf:q4_0", {32, 18, [](B b, J j) { return b.half(0) * real(b.code(2, 4, 16, j) - 8); }}},
       {"gguf:q4_1", {32, 20, [](B b, J j) { return (b.half(0) * real(b.code(4, 4, 16, j))) + b.half(2); }}},
       {"gguf:q5_0", {32, 22, [](B b, J j) { return b.half(0) * real(five_bit_code(b, 2, j) - 16); }}},
       {"gguf:q5_1", {32, 24, [](B b, J j) { return (b.half(0) * real(five_bit_code(b, 4, j))) + b.half(2); }}},
       {"gguf:q8_0", {32, 34, [](B b, J j) { return b.half(0) * b.signed_byte(2 + j); }}},
       {"gguf:q8_1", {32, 36, [](B b, J j) { return b.half(0) * b.signed_byte(4 + j); }}},
       {"gguf:q2_k", {256, 84, q2_k}},
       {"gguf:q3_k", {256, 110, q3_k}},
       {"gguf:q4_k", {256, 144, [](B b, J j) { return with_scale_and_minimum(b, b.code(16, 4, 32, j), j); }}},
       {"gguf:q5_k",
        {256, 176,
         [](B b, J j) { return with_scale_and_minimum(b, b.code(48, 4, 32, j) | (b.code(16, 1, 32, j) << 4), j); }}},
       {"gguf:q6_k", {256, 210, q6_k}},
       {"gguf:q8_k", {256, 292, [](B b, J j) { return b.single(0) * b.signed_byte(4 + j); }}},
       {"gguf:iq4_nl", {32, 18, [](B b, J j) { return b.half(0) * uneven_level(b.code(2, 4, 16, j)); }}},
       {"gguf:iq4_xs", {256, 136, iq4_xs}},
       {"gguf:tq1_0", {256, 54, tq1_0}},
       {"gguf:tq2_0", {256, 66, [](B b, J j) { return b.half(64) * real(b.code(0, 2, 32, j) - 1); }}},
       {"gguf:mxfp4", {32, 17, mxfp4}},
       {"gguf:nvfp4", {64, 36, nvfp4}}});
}

Tensors dequantize_packed(const Node& node) {
  const GgufFormat format = gguf_format(node);
  const auto shape = node.attribute<Integers>("shape");
  const DType type = detail::element_type(node.attribute<int64_t>("output_dtype", 1));
  if (node.input(0).dtype() != DType::u8 || !is_float(type)) throw Error("it must take uint8 and give floats");
  if (shape.empty() || shape.back() % format.elements != 0) {
    throw Error(fmt::format("its shape must end with a multiple of {}", format.elements));
  }
  const Expr blocks = op::flatten(op::full(shape, 0, type)).shape()[0] / format.elements;  // That checks the extents.
  const Tensor payload = with_shape(node.input(0), {blocks * format.bytes}, "its input");
  const auto element = [&](const Expr& block, const Expr& j) {
    return cast(type, format.element({payload, block * format.bytes}, j));
  };
  return {op::reshape(compute({blocks, format.elements}, element, "blocks"), shape)};
}

}  // namespace

Operators gguf_operators() { return {{"DequantizePacked", {dequantize_packed, {"format", "output_dtype", "shape"}}}}; }

}  // namespace taut::importer
