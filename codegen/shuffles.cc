// A tile's rows lie end to end in as many vectors as it has columns. For four lanes and two columns, x and y:
//
//   in memory    x0 y0 x1 y1 | x2 y2 x3 y3      -- unzip -->      x0 x1 x2 x3 | y0 y1 y2 y3    in the program
//                                               <--  zip  --
//
// Each round of shuffles makes two new vectors of each pair, so n vectors take n log n shuffles: 64 for a square of 16.
#include "codegen/shuffles.h"

#include <llvm/Analysis/VectorUtils.h>

#include <bit>

namespace taut::detail {
namespace {

// `pick` gives each lane's source. The lanes of `y` are numbered on from those of `x`.
template <class Pick>
Value* shuffle(Builder& b, Value* x, Value* y, Pick pick) {
  std::vector<int> picks;
  for (unsigned lane = 0; lane < lanes_of(x); ++lane) picks.push_back(static_cast<int>(pick(lane)));
  return b.CreateShuffleVector(x, y, picks);
}

// Within each `span` of lanes, interleaves the low half of x and y, or the high half.
//
//   span 4:   abcd efgh, ABCD EFGH   give   aAbB eEfF   for half 0, and   cCdD gGhH   for half 1
Value* interleave_half(Builder& b, Value* x, Value* y, unsigned span, unsigned half) {
  return shuffle(b, x, y, [&](unsigned lane) {
    const unsigned source = lane % 2 == 0 ? 0 : lanes_of(x);
    const unsigned start_of_half = (lane / span * span) + (half * span / 2);
    return source + start_of_half + (lane % span / 2);
  });
}

// Within each `span` of lanes, takes the even runs of `run` lanes of x and then of y, or the odd ones.
//
//   span 4, run 2:   abcd, efgh   give   abef   for parity 0, and   cdgh   for parity 1
Value* every_other_run(Builder& b, Value* x, Value* y, unsigned span, unsigned run, unsigned parity) {
  return shuffle(b, x, y, [&](unsigned lane) {
    const unsigned source_run = (lane % span / run * 2) + parity;
    const unsigned in_both = (source_run * run) + (lane % run);
    return (in_both < span ? 0 : lanes_of(x)) + (lane / span * span) + (in_both % span);
  });
}

// Interleaves the elements of the vectors, within each `span` of lanes.
Values zip(Builder& b, Values vectors, unsigned span) {
  const size_t pairs = vectors.size() / 2;
  for (size_t done = 1; done < vectors.size(); done *= 2) {
    Values next;
    for (size_t k = 0; k < pairs; ++k) {
      for (const unsigned half : {0, 1}) next.push_back(interleave_half(b, vectors[k], vectors[pairs + k], span, half));
    }
    vectors = next;
  }
  return vectors;
}

// Deals out the contents of the vectors among as many others, `run` elements at a time and within each `span`.
Values unzip(Builder& b, Values vectors, unsigned span, unsigned run) {
  for (size_t done = 1; done < vectors.size(); done *= 2) {
    Values next;
    for (const unsigned parity : {0, 1}) {
      for (size_t k = 0; k < vectors.size(); k += 2) {
        next.push_back(every_other_run(b, vectors[k], vectors[k + 1], span, run, parity));
      }
    }
    vectors = next;
  }
  return vectors;
}

// Sees the square as small squares that are one piece wide. It transposes each of those, and then moves them to their
// places. So each shuffle stays within pieces, or moves whole ones.
Values transpose_square(Builder& b, Values rows) {
  const unsigned lanes = lanes_of(rows[0]);
  const unsigned side = std::min(lanes, piece_bits / rows[0]->getType()->getScalarSizeInBits());
  for (auto first = rows.begin(); first != rows.end(); first += side) {
    llvm::copy(zip(b, {first, first + side}, side), first);
  }
  for (unsigned first = 0; first < side; ++first) {
    Values spaced;
    for (unsigned row = first; row < lanes; row += side) spaced.push_back(rows[row]);
    const Values moved = unzip(b, spaced, lanes, side);
    for (unsigned k = 0; k < moved.size(); ++k) rows[first + (k * side)] = moved[k];
  }
  return rows;
}

bool has_gaps(Builder& b, const Tile& tile) { return tile.stride != b.getInt64(tile.columns); }

Value* row_address(Builder& b, const Tile& tile, unsigned row) {
  return b.CreateGEP(tile.element, tile.base, b.CreateMul(tile.stride, b.getInt64(row)));
}

}  // namespace

Values load_columns(Builder& b, const Tile& tile) {
  const auto load = [&](unsigned row, unsigned elements) {
    return b.CreateAlignedLoad(llvm::FixedVectorType::get(tile.element, elements), row_address(b, tile, row),
                               llvm::Align(tile.element->getScalarSizeInBits() / 8));
  };
  Values vectors;
  if (!std::has_single_bit(tile.columns)) {  // Such a tile has no gaps, and LLVM finds the shuffles.
    Value* all = load(0, tile.columns * tile.lanes);
    for (unsigned column = 0; column < tile.columns; ++column) {
      vectors.push_back(b.CreateShuffleVector(all, llvm::createStrideMask(column, tile.columns, tile.lanes)));
    }
    return vectors;
  }
  const unsigned rows_per_vector = tile.lanes / tile.columns;
  const unsigned rows_per_load = has_gaps(b, tile) ? 1 : rows_per_vector;
  for (unsigned first = 0; first < tile.lanes; first += rows_per_vector) {
    Values parts;
    for (unsigned row = first; row < first + rows_per_vector; row += rows_per_load) {
      parts.push_back(load(row, rows_per_load * tile.columns));
    }
    vectors.push_back(parts.size() == 1 ? parts[0] : llvm::concatenateVectors(b, parts));
  }
  return rows_per_vector == 1 ? transpose_square(b, vectors) : unzip(b, vectors, tile.lanes, 1);
}

// Each row is loaded into the piece that its lane lies in, so no shuffle has to cross from one piece to another.
Values gather_columns(Builder& b, const MemoryAccess& first, unsigned columns) {
  llvm::Type* element = b.memory_type(first.type);
  const unsigned lanes = lanes_of(first.offsets), bits = element->getScalarSizeInBits();
  const unsigned side = std::min(lanes, piece_bits / bits), rows_per_piece = side / columns;
  const Values places = lane_addresses(b, first);
  const auto load_piece = [&](unsigned first_row) {
    auto* piece = llvm::FixedVectorType::get(element, side);
    const auto load = [&](llvm::Type* type, unsigned row) -> Value* {
      return b.CreateAlignedLoad(type, places[first_row + row], llvm::Align(bits / 8));
    };
    if (rows_per_piece == 1) return load(piece, 0);
    llvm::Type* whole_row = b.getIntNTy(columns * bits);
    Value* rows = llvm::PoisonValue::get(llvm::FixedVectorType::get(whole_row, rows_per_piece));
    for (unsigned row = 0; row < rows_per_piece; ++row) rows = b.CreateInsertElement(rows, load(whole_row, row), row);
    return b.CreateBitCast(rows, piece);
  };
  Values vectors;
  for (unsigned k = 0; k < columns; ++k) {
    Values pieces;
    for (unsigned lane = 0; lane < lanes; lane += side) pieces.push_back(load_piece(lane + (k * rows_per_piece)));
    vectors.push_back(pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(b, pieces));
  }
  return unzip(b, vectors, side, 1);
}

std::vector<VectorWrite> writes_of_columns(Builder& b, const Tile& tile, Values columns) {
  for (Value*& column : columns) column = b.broadcast(column, tile.lanes);
  if (tile.columns == 1) return {{tile.base, columns[0]}};
  if (!std::has_single_bit(tile.columns)) {
    Value* all = llvm::concatenateVectors(b, columns);
    return {{tile.base, b.CreateShuffleVector(all, llvm::createInterleaveMask(tile.lanes, tile.columns))}};
  }
  const unsigned rows_per_vector = tile.lanes / tile.columns;
  const unsigned width = has_gaps(b, tile) ? tile.columns : tile.lanes;  // Of one write.
  std::vector<VectorWrite> writes;
  unsigned row = 0;
  for (Value* vector : rows_per_vector == 1 ? transpose_square(b, columns) : zip(b, columns, tile.lanes)) {
    for (unsigned lane = 0; lane < tile.lanes; lane += width, row += width / tile.columns) {
      writes.push_back(
          {row_address(b, tile, row), b.CreateShuffleVector(vector, llvm::createSequentialMask(lane, width, 0))});
    }
  }
  return writes;
}

}  // namespace taut::detail
