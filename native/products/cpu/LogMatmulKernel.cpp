#include <atomic>

#include "dispatch/Types.h"
#include "native/cpu/Fold.h"
#include "native/cpu/Math.h"
#include "native/cpu/PackedGemm.h"
#include "native/products/LogSum.h"
#include "native/products/cpu/Kernels.h"
#include "native/products/cpu/LongSums.h"
#include "native/products/cpu/RunCertified.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

template <typename T>
Vec<T> result_of(const ExpSum<Vec<T>>& total) {
  using V = Vec<T>;
  const V& sum = total.sum;
  const V is_ordinary = (sum > V(0)) & (sum < V(kInfinity<T>));
  return select(is_ordinary, shifted_log(total.shift, sum & is_ordinary),
                select(sum == V(0), V(-kInfinity<T>), sum));
}

template <typename T>
void add_slice(LogSum<Vec<T>>& output, const Vec<T>* terms, int64_t depth, bool is_first) {
  const Vec<T> shift =
      output.next_shift(fold(depth, -kLargest<T>, [=](int64_t k) { return terms[k]; }, Max{}));
  if (is_first) {
    output.shift = shift;
  } else {
    output.move_shift(shift);
  }
  output.sum.add(fold(depth, T(0), [=](int64_t k) { return fast_exp(terms[k] - shift); }, Plus{}));
}

// After a certified product, this redoes each vector of outputs that holds a NaN.
template <typename T>
void compute_directly(const Tile& tile, bool is_after_product) {
  const LaneMatrix<T> a = tile.left<T>(kA);
  const LaneMatrix<T> out = tile.held<T>(kOut);
  const uint64_t wanted = rows_where(
      tile, [&](int64_t i) { return !is_after_product || any_of(out.load(i, 0).isnan()); });
  RowStates<LogSum<Vec<T>>> sums(tile);
  alignas(Vec<T>) std::array<T, kSlice * kLanes<T>> storage;
  auto* terms = reinterpret_cast<Vec<T>*>(storage.data());
  for_each_slice<T>(tile, wanted, [&](int64_t i, const Vec<T>* b, int64_t k0, int64_t depth) {
    a.with_row(i, [&](const auto read) {
      for (int64_t k = 0; k < depth; ++k) {
        terms[k] = read(k0 + k) + b[k];
      }
    });
    add_slice(sums[i], terms, depth, k0 == 0);
    if (k0 + depth == tile.depth()) {
      const Vec<T> result = result_of(sums[i].total());
      out.store(i, 0, result);
      if (tile.has(kRecord)) {
        tile.held<T>(kRecord).store(i, 0, record_of(sums[i].total(), result));
      }
    }
  });
}

// The same method for one output.
template <typename T>
struct LongLogSum : RowOp<T, void, 2>, MergeExpSums<Vec<T>> {
  bool has_record;

  template <typename Slice>
  ExpSum<Vec<T>> reduce(Slice& slice, ThreadTeam team, const Lanes<T>& /*lanes*/) const {
    return ExpSum<Vec<T>>::of(slice, team, /*writes_exponentials=*/false);
  }

  void store(const ExpSum<Vec<T>>& total, const Lanes<T>& lanes) const {
    const Vec<T> result = result_of(total);
    result.store(lanes.first.template operand<T>(kOut), 1);
    if (has_record) {
      record_of(total, result).store(lanes.first.template operand<T>(kRecord), 1);
    }
  }
};

// Returns whether any output is left as NaN, for the direct method.
template <typename T>
bool compute_certified(const Product& product, const Factors<T>& a, const Factors<T>& b) {
  using V = Vec<T>;
  const Matrix<T> out = product.matrix<T>(kOut);
  const Matrix<T> record = product.matrix<T>(kRecord);
  const T least_sum = least_certified_sum<T>(product.shape);
  std::atomic<bool> is_pending = false;

  const auto certify = [=, &is_pending](int64_t i, int64_t j, int64_t count, const V& sum) {
    const V row_shift(a.shifts[i]);
    const V column_shifts = V::loadu(b.shifts + j);
    const V shift = row_shift + column_shifts;
    const V is_certified = (sum >= V(least_sum)) & (shift.abs() < V(kInfinity<T>));
    V result = shifted_log(shift, sum & is_certified);
    if constexpr (sizeof(T) == 8) {
      result = result + rounding_of_sum(row_shift, column_shifts, shift);
    }
    if (!all_of(is_certified)) {
      const V floors = V(a.floors[i]) + V::loadu(b.floors + j);
      const V is_impossible = (sum == V(0)) & (floors > V(kSafeFloor<T>));
      result = select(is_certified, result, select(is_impossible, V(-kInfinity<T>), V(kNaN<T>)));
      if (!all_of(is_certified | is_impossible) && !is_pending.load(std::memory_order_relaxed)) {
        is_pending = true;
      }
    }
    store_strided(out.at(i, j), out.strides.column, count, result);
    if (record.data != nullptr) {
      store_strided(record.at(i, j), record.strides.column, count, sum);
    }
  };
  Gemm<T>(product.shape)
      .run([=](int64_t i, int64_t j, int64_t count) { return a.along(i, j, count); },
           [=](int64_t i, int64_t j, int64_t count) { return b.across(i, j, count); }, certify);
  return is_pending;
}

}  // namespace

void log_matmul(const MatrixProducts& products, bool is_direct_only) {
  dispatch_opmath(products.dtypes[kOut], [&]<typename T>() {
    if (has_long_sums(products)) {
      run_long_sums("log_matmul", products, LongLogSum<T>{{}, {}, products.has(kRecord)});
    } else {
      run_certified<T>(products, kOut, is_direct_only, compute_certified<T>, compute_directly<T>);
    }
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
