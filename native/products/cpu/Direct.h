#pragma once

#include <memory>

#include "native/core/IntMath.h"
#include "native/core/MatrixProducts.h"
#include "native/core/Parallel.h"
#include "native/core/PlanLog.h"
#include "native/cpu/Strided.h"

// The skeleton of the kernels that visit every term. The lanes of a vector run along the columns of
// the result, along its rows, or across the batch, whichever fills them. A kernel sees only a Tile,
// whose entries are such vectors.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

inline constexpr int64_t kTileRows = 32;
inline constexpr int64_t kSlice = 128;  // the terms that a kernel holds at once

template <typename T>
struct LaneMatrix {
  Matrix<T> first;  // of lane 0
  int64_t lane_stride;
  int64_t lanes;

  C10_ALWAYS_INLINE Vec<T> load(int64_t i, int64_t j) const {
    return load_strided(first.at(i, j), lane_stride, lanes);
  }
  void store(int64_t i, int64_t j, const Vec<T>& values) const {
    store_strided(first.at(i, j), lane_stride, lanes, values);
  }

  // Calls body(read), where read(j) is load(i, j) with the test for a broadcast left out of the
  // loop.
  template <typename Body>
  C10_ALWAYS_INLINE auto with_row(int64_t i, const Body& body) const {
    if (lane_stride == 0) {
      return body([row = first.at(i, 0), step = first.strides.column](int64_t j) {
        return Vec<T>(row[j * step]);
      });
    }
    return body([matrix = *this, i](int64_t j) { return matrix.load(i, j); });
  }
};

// Up to kTileRows entries of one column of the result, which is out or the gradient of a.
class Tile {
 public:
  enum class Axis : uint8_t { Columns, Rows, Batch };

  struct Place {
    int64_t row;
    int64_t column;
    int64_t rows;
    int64_t lanes;
  };

  Tile(const Product& product, ProductOperand result, Axis axis,
       const PerOperand<int64_t, kProductOperands>& batch_strides, const Place& place)
      : product_(product),
        result_(result),
        axis_(axis),
        batch_strides_(batch_strides),
        place_(place) {}

  int64_t rows() const { return place_.rows; }
  int64_t depth() const { return result_ == kOut ? product_.shape.k : product_.shape.n; }
  bool has(ProductOperand operand) const { return product_.data[operand] != nullptr; }

  // An operand indexed by (row, 0), by (row, k) and by (k, 0), where k is summed over.
  template <typename T>
  LaneMatrix<T> held(ProductOperand operand) const {
    return view(product_.matrix<T>(operand), operand, true, true);
  }
  template <typename T>
  LaneMatrix<T> left(ProductOperand operand) const {
    return view(product_.matrix<T>(operand), operand, true, false);
  }
  template <typename T>
  LaneMatrix<T> right() const {
    const Matrix<T> b = product_.matrix<T>(kB);
    return view(result_ == kOut ? b : b.transposed(), kB, false, true);
  }

 private:
  template <typename T>
  LaneMatrix<T> view(const Matrix<T>& matrix, ProductOperand operand, bool has_rows,
                     bool has_columns) const {
    const MatrixStrides own{has_rows ? matrix.strides.row : 0,
                            has_columns ? matrix.strides.column : 0};
    return {{Matrix<T>{matrix.data, own}.at(place_.row, place_.column), matrix.strides},
            axis_ == Axis::Batch  ? batch_strides_[operand] / int64_t{sizeof(T)}
            : axis_ == Axis::Rows ? own.row
                                  : own.column,
            place_.lanes};
  }

  const Product& product_;
  ProductOperand result_;
  Axis axis_;
  const PerOperand<int64_t, kProductOperands>& batch_strides_;
  Place place_;
};

// How the result of a batch is cut into tiles.
class Tiling {
 public:
  using Axis = Tile::Axis;

  // `in_line` items of the batch lie evenly spaced.
  Tiling(const ProductShape& product, ProductOperand result, int64_t in_line, int64_t lanes)
      : shape_(result == kOut ? product : product.of_gradient()), result_(result), lanes_(lanes) {
    const auto filling = [&](int64_t size) {
      return static_cast<double>(size) / round_up(size, lanes);
    };
    // Along the columns, loads are whole vectors or broadcasts, which is worth some idle lanes.
    const double along_columns = 1.5 * filling(shape_.n);
    if (along_columns < std::max(filling(shape_.m), filling(in_line))) {
      axis_ = filling(shape_.m) >= filling(in_line) ? Axis::Rows : Axis::Batch;
    }
    row_step_ = axis_ == Axis::Rows ? lanes : kTileRows;
    column_step_ = axis_ == Axis::Columns ? lanes : 1;
    columns_ = ceil_div(shape_.n, column_step_);
  }

  const char* name() const {
    return axis_ == Axis::Columns ? "Columns" : axis_ == Axis::Rows ? "Rows" : "Batch";
  }
  int64_t items_per_tile() const { return axis_ == Axis::Batch ? lanes_ : 1; }
  int64_t tiles_per_item() const { return ceil_div(shape_.m, row_step_) * columns_; }
  int64_t grain() const {
    const int64_t rows = axis_ == Axis::Rows ? 1 : std::min(kTileRows, shape_.m);
    return ceil_div(kGrainElements, rows * lanes_ * shape_.k);
  }

  Tile tile(const Product& product, const PerOperand<int64_t, kProductOperands>& batch_strides,
            int64_t items, int64_t index) const {
    const int64_t row = index / columns_ * row_step_;
    const int64_t column = index % columns_ * column_step_;
    const int64_t rows = std::min(row_step_, shape_.m - row);
    const int64_t lanes = axis_ == Axis::Batch  ? items
                          : axis_ == Axis::Rows ? rows
                                                : std::min(lanes_, shape_.n - column);
    return {product,
            result_,
            axis_,
            batch_strides,
            {row, column, axis_ == Axis::Rows ? 1 : rows, lanes}};
  }

 private:
  ProductShape shape_;
  ProductOperand result_;
  int64_t lanes_;
  Axis axis_ = Axis::Columns;
  int64_t row_step_;
  int64_t column_step_;
  int64_t columns_;
};

using TileKernel = c10::function_ref<void(const Tile&)>;

// Calls `kernel`, on several threads, with each tile of `result`, which is kOut or kGradA.
template <typename T>
void for_each_tile(const Product& product, ProductOperand result, TileKernel kernel) {
  const Tiling tiling(product.shape, result, 1, kLanes<T>);
  const PerOperand<int64_t, kProductOperands> no_strides{};
  parallel_for(tiling.tiles_per_item(), tiling.grain(), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      kernel(tiling.tile(product, no_strides, 1, index));
    }
  });
}

template <typename T>
void for_each_tile(const MatrixProducts& products, ProductOperand result, TileKernel kernel) {
  const int64_t in_line = products.dims[0].size;
  const Tiling tiling(products.shape, result, in_line, kLanes<T>);
  log_plan("direct", tiling.name(), products.count(), " of ", products.shape);
  const int64_t tiles = tiling.tiles_per_item();
  const int64_t groups_in_line = ceil_div(in_line, tiling.items_per_tile());
  const int64_t groups = products.count() / in_line * groups_in_line;
  parallel_for(groups * tiles, tiling.grain(), [&](int64_t begin, int64_t end) {
    for (int64_t group = begin / tiles; group * tiles < end; ++group) {
      const int64_t first = group % groups_in_line * tiling.items_per_tile();
      const Product product = products[group / groups_in_line * in_line + first];
      const int64_t items = std::min(tiling.items_per_tile(), in_line - first);
      const int64_t last = std::min(end - group * tiles, tiles);
      for (int64_t index = std::max<int64_t>(begin - group * tiles, 0); index < last; ++index) {
        kernel(tiling.tile(product, products.dims[0].strides, items, index));
      }
    }
  });
}

// Calls body(row, right, k0, depth) for each slice of the sum and each row that is `wanted`, a bit
// mask. right[k] is the right operand's entry k0 + k.
template <typename T, typename Body>
void for_each_slice(const Tile& tile, uint64_t wanted, const Body& body) {
  const LaneMatrix<T> source = tile.right<T>();
  alignas(Vec<T>) std::array<T, kSlice * kLanes<T>> storage;
  auto* right = reinterpret_cast<Vec<T>*>(storage.data());
  for (int64_t k0 = 0; wanted != 0 && k0 < tile.depth(); k0 += kSlice) {
    const int64_t depth = std::min(kSlice, tile.depth() - k0);
    for (int64_t k = 0; k < depth; ++k) {
      right[k] = source.load(k0 + k, 0);
    }
    for (uint64_t rows = wanted; rows != 0; rows &= rows - 1) {
      body(std::countr_zero(rows), right, k0, depth);
    }
  }
}

// The rows of a tile that satisfy `predicate`, as a bit mask.
template <typename Predicate>
uint64_t rows_where(const Tile& tile, const Predicate& predicate) {
  uint64_t rows = 0;
  for (int64_t i = 0; i < tile.rows(); ++i) {
    rows |= predicate(i) ? uint64_t{1} << i : 0;
  }
  return rows;
}

// A State for each row of a tile. A tiny product cannot afford to construct all kTileRows.
template <typename State>
class RowStates {
 public:
  explicit RowStates(const Tile& tile) {
    std::uninitialized_value_construct_n(&(*this)[0], tile.rows());
  }

  State& operator[](int64_t row) { return reinterpret_cast<State*>(storage_.data())[row]; }

 private:
  alignas(State) std::array<std::byte, kTileRows * sizeof(State)> storage_;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
