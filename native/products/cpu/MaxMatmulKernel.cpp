#include "dispatch/Types.h"
#include "native/core/Parallel.h"
#include "native/products/cpu/Direct.h"
#include "native/products/cpu/Kernels.h"
#include "native/products/cpu/LongSums.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// For a vector of outputs, the greatest term or the first NaN.
template <typename T>
class Best {
  using V = Vec<T>;

 public:
  template <typename Term>
  void add_slice(const Term& term, int64_t k0, int64_t depth) {
    if (depth <= 2 * kRun || !add_by_runs(term, k0, depth)) {
      add_by_terms(term, k0, depth);
    }
  }

  V value{-kInfinity<T>};
  std::array<int64_t, kLanes<T>> indices{};

 private:
  static constexpr int64_t kRun = 8;

  static std::array<T, kLanes<T>> lanes_of(const V& vector) {
    std::array<T, kLanes<T>> lanes;
    vector.store(lanes.data());
    return lanes;
  }

  template <typename Term>
  void add_by_terms(const Term& term, int64_t k0, int64_t depth) {
    V offsets(T(-1));
    for (int64_t k = 0; k < depth; ++k) {
      const V next = term(k);
      const V keeps = (next <= value) | value.isnan();
      value = select(keeps, value, next);
      offsets = select(keeps, offsets, V(static_cast<T>(k)));
    }
    const auto found = lanes_of(offsets);
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      indices[lane] = found[lane] < 0 ? indices[lane] : k0 + static_cast<int64_t>(found[lane]);
    }
  }

  // Tracks only which run of terms last raised the maximum, and reads that run again. Gives up if a
  // term may be NaN, which shows in their sum.
  template <typename Term>
  bool add_by_runs(const Term& term, int64_t k0, int64_t depth) {
    V greatest = value;
    V starts(T(-1));
    V sum(T(0));
    for (int64_t first = 0; first < depth; first += kRun) {
      // The last run overlaps the one before, whose terms cannot raise the maximum again.
      const int64_t start = std::min(first, depth - kRun);
      V max = term(start);
      V run_sum = max;
#pragma GCC unroll 8
      for (int64_t k = 1; k < kRun; ++k) {
        const V next = term(start + k);
        max = Max{}(max, next);
        run_sum = run_sum + next;
      }
      const V raises = max > greatest;
      greatest = select(raises, max, greatest);
      starts = select(raises, V(static_cast<T>(start)), starts);
      sum = sum + run_sum;
    }
    if (any_of(sum.isnan())) {
      return false;
    }
    const auto found = lanes_of(starts);
    auto values = lanes_of(greatest);
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      if (found[lane] >= 0) {
        auto k = static_cast<int64_t>(found[lane]);
        while (lanes_of(term(k))[lane] != values[lane]) {
          ++k;
        }
        indices[lane] = k0 + k;
        values[lane] = lanes_of(term(k))[lane];  // it may be a zero of the other sign
      }
    }
    value = V::loadu(values.data());
    return true;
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
    a.with_row(i, [&](const auto read) {
      best[i].add_slice([=](int64_t k) { return read(k0 + k) + b[k]; }, k0, depth);
    });
    if (k0 + depth == tile.depth()) {
      values.store(i, 0, best[i].value);
      for (int64_t lane = 0; lane < indices.lanes; ++lane) {
        indices.first.at(i, 0)[lane * indices.lane_stride] = best[i].indices[lane];
      }
    }
  });
}

// The same for one output. A part of its sum is searched for the maximum, and then for its place.
template <typename T>
struct LongBest : RowOp<T, void, 2> {
  using V = Vec<T>;

  struct State {
    T value;
    int64_t index;
  };

  int64_t a_step;
  int64_t b_step;

  template <typename Slice>
  State reduce(const Slice& slice, ThreadTeam /*team*/, const Lanes<T>& lanes) const {
    // Places in a part are below this, so each rank is exact.
    constexpr int64_t kRank = 1 << 20;
    const V max = slice.max();
    const V ranks = slice.max([=](V j, V a, V b) {
      const V term = a + b;
      return select(term.isnan(), V(3 * kRank), select(term == max, V(2 * kRank), V(kRank))) - j;
    });
    T rank = 0;
    ranks.store(&rank, 1);
    const int64_t k = slice.origin + (3 * kRank - static_cast<int64_t>(rank)) % kRank;
    const Row& row = lanes.first;
    return {row.operand<const T>(kA)[k * a_step] + row.operand<const T>(kB)[k * b_step], k};
  }

  static State merge(const Parts<State, T>& parts, ThreadTeam /*team*/) {
    State best = parts[0];
    for (int64_t i = 1; i < parts.count && !std::isnan(best.value); ++i) {
      best = parts[i].value <= best.value ? best : parts[i];
    }
    return best;
  }

  void store(const State& best, const Lanes<T>& lanes) const {
    const Row& row = lanes.first;
    *row.operand<T>(kOut) = best.value;
    *row.operand<int64_t>(kRecord) = best.index;
  }
};

// One thread adds up each row of a's gradient, so the order is fixed. float64 keeps a long sum
// within the bound.
template <typename T>
void scatter_rows(const MatrixProducts& products) {
  const ProductShape& shape = products.shape;
  const int64_t grain = ceil_div(kGrainElements, shape.k + shape.n);
  parallel_for(products.count() * shape.m, grain, [&](int64_t begin, int64_t end) {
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
    if (has_long_sums(products)) {
      run_long_sums("max_matmul", products,
                    LongBest<T>{{}, products.strides[kA].column, products.strides[kB].row});
    } else {
      for_each_tile<T>(products, kOut, [](const Tile& tile) { compute_tile<T>(tile); });
    }
  });
}

void max_matmul_backward(const MatrixProducts& products) {
  dispatch_opmath(products.dtypes[kGrad], [&]<typename T>() {
    products.for_each_gradient([](const MatrixProducts& oriented) { scatter_rows<T>(oriented); });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
