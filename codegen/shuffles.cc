// The rows lie end to end in as many vectors as there are columns. Each round of shuffles makes two vectors of each
// pair, so n vectors take n log n shuffles: 64 for a square of 16.
#include "codegen/shuffles.h"

#include <llvm/Analysis/VectorUtils.h>

#include <bit>

namespace taut::detail {
namespace {

// x86 shuffles most cheaply within pieces of this size, or by whole ones.
constexpr unsigned piece_bits = 128;

template <class Pick>
Value* shuffle(Builder& b, Value* x, Value* y, Pick pick) {
  std::vector<int> picks;
  for (unsigned lane = 0; lane < lanes_of(x); ++lane) picks.push_back(static_cast<int>(pick(lane)));
  return b.CreateShuffleVector(x, y, picks);
}

// Interleaves the elements of the vectors, within each `span` of lanes.
Values zip(Builder& b, Values vectors, unsigned span) {
  const unsigned lanes = lanes_of(vectors[0]);
  const size_t pairs = vectors.size() / 2;
  for (size_t done = 1; done < vectors.size(); done *= 2) {
    Values next;
    for (size_t k = 0; k < vectors.size(); ++k) {
      next.push_back(shuffle(b, vectors[k / 2], vectors[pairs + (k / 2)], [&](unsigned lane) {
        return (lane % 2 * lanes) + (lane / span * span) + (k % 2 * span / 2) + (lane % span / 2);
      }));
    }
    vectors = next;
  }
  return vectors;
}

// Deals out the contents of the vectors among as many others, `unit` elements at a time.
Values unzip(Builder& b, Values vectors, unsigned unit) {
  const size_t pairs = vectors.size() / 2;
  for (size_t done = 1; done < vectors.size(); done *= 2) {
    Values next;
    for (size_t k = 0; k < vectors.size(); ++k) {
      next.push_back(shuffle(b, vectors[k % pairs * 2], vectors[(k % pairs * 2) + 1], [&](unsigned lane) {
        return ((size_t{lane} / unit * 2 + k / pairs) * unit) + (lane % unit);
      }));
    }
    vectors = next;
  }
  return vectors;
}

// Transposes each small square of pieces, and then the large square that those make up.
Values transpose_square(Builder& b, Values rows) {
  const unsigned lanes = lanes_of(rows[0]);
  const unsigned side = std::min(lanes, piece_bits / rows[0]->getType()->getScalarSizeInBits());
  for (auto first = rows.begin(); first != rows.end(); first += side) {
    llvm::copy(zip(b, {first, first + side}, side), first);
  }
  for (unsigned first = 0; first < side; ++first) {
    Values spaced;
    for (unsigned row = first; row < lanes; row += side) spaced.push_back(rows[row]);
    for (unsigned row = first; Value * vector : unzip(b, spaced, side)) rows[std::exchange(row, row + side)] = vector;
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
  if (!std::has_single_bit(tile.columns)) {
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
  return rows_per_vector == 1 ? transpose_square(b, vectors) : unzip(b, vectors, 1);
}

std::vector<Write> writes_of_columns(Builder& b, const Tile& tile, Values columns) {
  for (Value*& column : columns) column = b.broadcast(column, tile.lanes);
  if (tile.columns == 1) return {{tile.base, columns[0]}};
  if (!std::has_single_bit(tile.columns)) {
    Value* all = llvm::concatenateVectors(b, columns);
    return {{tile.base, b.CreateShuffleVector(all, llvm::createInterleaveMask(tile.lanes, tile.columns))}};
  }
  const unsigned rows_per_vector = tile.lanes / tile.columns;
  const unsigned width = has_gaps(b, tile) ? tile.columns : tile.lanes;
  std::vector<Write> writes;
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
