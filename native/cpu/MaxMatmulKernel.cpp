#include "dispatch/Types.h"
#include "native/cpu/Kernels.h"
#include "native/cpu/products/Direct.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// For a vector of outputs, the greatest term or the first NaN.
template <typename T>
class Best {
  using V = Vec<T>;

 public:
  // Most slices hold no better term. Their maximum shows that, at a third of the cost of tracking
  // the index.
  template <typename Term>
  void add_slice(const Term& term, int64_t k0, int64_t depth) {
    if (k0 != 0 && !may_beat(term, depth)) {
      return;
    }
    V offsets(T(-1));
    for (int64_t k = 0; k < depth; ++k) {
      const V next = term(k);
      const V keeps = (next <= value) | value.isnan();
      value = select(keeps, value, next);
      offsets = select(keeps, offsets, V(static_cast<T>(k)));
    }
    std::array<T, kLanes<T>> lanes;
    offsets.store(lanes.data());
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      indices[lane] = lanes[lane] < 0 ? indices[lane] : k0 + static_cast<int64_t>(lanes[lane]);
    }
  }

  V value{-kInfinity<T>};
  std::array<int64_t, kLanes<T>> indices{};

 private:
  template <typename Term>
  bool may_beat(const Term& term, int64_t depth) const {
    V are_all_below = term(0) <= value;
    for (int64_t k = 1; k < depth; ++k) {
      are_all_below = are_all_below & (term(k) <= value);
    }
    return !all_of(are_all_below | value.isnan());
  }
};

template <typename T>
void compute_tile(const Tile& tile) {
  const LaneMatrix<T> a = tile.left<T>(kA);
  const LaneMatrix<T> values = tile.held<T>(kOut);
  const LaneMatrix<int64_t> indices = tile.held<int64_t>(kRecord);
  const uint64_t all = rows_where(tile, [](int64_t /*i*/) { return true; });
  RowStates<Best<T>> best(tile);
  for_each_slice<T>(tile, all, [&](int64_t i, const Vec<T>* b, int64_t k0, int64_t depth) {
    constexpr int64_t kRun = 16;
    a.with_row(i, [&](const auto read) {
      for (int64_t first = 0; first < depth; first += kRun) {
        best[i].add_slice([&](int64_t k) { return read(k0 + first + k) + b[first + k]; },
                          k0 + first, std::min(kRun, depth - first));
      }
    });
    if (k0 + depth == tile.depth()) {
      values.store(i, 0, best[i].value);
      for (int64_t lane = 0; lane < indices.lanes; ++lane) {
        indices.first.at(i, 0)[lane * indices.lane_stride] = best[i].indices[lane];
      }
    }
  });
}

// One thread adds up each row of a's gradient, so the order is fixed. float64 keeps a long sum
// within the bound.
template <typename T>
void scatter_rows(const MatrixProducts& products) {
  const ProductShape& shape = products.shape;
  const int64_t grain = ceil_div(kGrainElements, shape.k + shape.n);
  at::parallel_for(0, products.count() * shape.m, grain, [&](int64_t begin, int64_t end) {
    std::vector<std::conditional_t<sizeof(T) == 4, double, long double>> sums;
    Product product = products[begin / shape.m];
    for (int64_t row = begin, i = begin % shape.m; row < end; ++row, ++i) {
      if (i == shape.m) {
        product = products[row / shape.m];
        i = 0;
      }
      sums.assign(shape.k, 0);
      for (int64_t j = 0; j < shape.n; ++j) {
        const int64_t index = *product.matrix<int64_t>(kRecord).at(i, j);
        TORCH_CHECK_INDEX(0 <= index && index < shape.k,
                          "aten_ops::_max_matmul_backward: expected indices to be in [0, ", shape.k,
                          "), but got ", index);
        sums[index] += *product.matrix<T>(kGrad).at(i, j);
      }
      for (int64_t k = 0; k < shape.k; ++k) {
        *product.matrix<T>(kGradA).at(i, k) = static_cast<T>(sums[k]);
      }
    }
  });
}

}  // namespace

void max_matmul(const MatrixProducts& products) {
  dispatch_opmath(products.dtypes[kOut], [&]<typename T>() {
    for_each_tile<T>(products, kOut, [](const Tile& tile) { compute_tile<T>(tile); });
  });
}

void max_matmul_backward(const MatrixProducts& products) {
  dispatch_opmath(products.dtypes[kGrad], [&]<typename T>() {
    products.for_each_gradient([](const MatrixProducts& oriented) { scatter_rows<T>(oriented); });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
