#pragma once

#include "native/core/ShiftedLog.h"
#include "native/products/Certificate.h"
#include "native/products/cuda/Patch.cuh"

// The steps around the product in Certificate.h, which Small and Tensor share.
namespace aten_ops::native::cuda {

// exp(score - shift), within a few ulps even where the difference is large and rounds.
template <typename T>
__device__ T exact_factor(T score, T shift) {
  const T difference = score - shift;
  const T factor = ::exp(difference);
  return factor > 0 ? ::fma(factor, rounding_of_sum(score, -shift, difference), factor) : factor;
}

// After kCarryPeriod additions. It returns the new total, and leaves its rounding error in `sum`,
// or at the end the total.
template <typename T>
__device__ T carried(T& sum, T total, bool is_last) {
  const T after = total + sum;
  sum = is_last ? after : sum - (after - total);
  return after;
}

// row_shift + column_shift + log(sum), for a normal sum.
__device__ inline float certified_log(float row_shift, float column_shift, float sum) {
  constexpr float kLog2 = 0.69314718055994530942F;
  constexpr uint32_t kBitsOfOne = 0x3f800000U;
  constexpr uint32_t kBitsOf2To23 = 0x4b000000U;
  // As in shifted_log, but without conversions, which would share the logarithm's slow unit.
  const uint32_t bits = __float_as_uint(sum);
  const float power = __uint_as_float(kBitsOf2To23 + (bits >> 23U)) - (0x1p23F + 127);
  const float mantissa = __uint_as_float((bits & 0x007fffffU) | kBitsOfOne);
  return ::fma(power, kLog2, row_shift + column_shift) + fast_log(mantissa);
}

__device__ inline double certified_log(double row_shift, double column_shift, double sum) {
  const double shift = row_shift + column_shift;
  return shifted_log(shift, sum) + rounding_of_sum(row_shift, column_shift, shift);
}

template <typename T, size_t Rows = kPatch>
struct CertifiedPatch {
  Patch<T, Rows, kPatch> out;  // NaN where the output is pending
  PatchMask pending;           // for the direct method
};

// cannot_underflow(i, j) says whether a sum of 0 is a true -inf.
template <typename T, size_t Rows, typename RowShifts, typename Predicate>
__device__ CertifiedPatch<T, Rows> certify(const Patch<T, Rows, kPatch>& sums,
                                           const PatchPlace& place, const RowShifts& row_shifts,
                                           const PatchRow<T>& column_shifts, T least_sum,
                                           const Predicate& cannot_underflow) {
  CertifiedPatch<T, Rows> result{
      make_patch<Rows, kPatch>(
          [&](int i, int j) { return certified_log(row_shifts[i], column_shifts[j], sums[i][j]); }),
      {0}};
  // One test for the whole patch, as most pass. A NaN shows in the total.
  constexpr int kEntries = Rows * kPatch;
  const auto sum = [&](int entry) { return sums[entry / kPatch][entry % kPatch]; };
  const T reach = fold_tree<Rows>([&](int i) { return ::fabs(row_shifts[i]); }, Max{}) +
                  fold_tree<kPatch>([&](int j) { return ::fabs(column_shifts[j]); }, Max{});
  const T least = fold_tree<kEntries>(sum, [](T x, T y) { return ::fmin(x, y); });
  const T total = fold_tree<kEntries>(sum, Plus{}) + reach;
  if (!(least >= least_sum && total < kInfinity<T>)) {
    result.pending = PatchMask::where<Rows, kPatch>([&](int i, int j) {
      if (sums[i][j] >= least_sum && ::fabs(row_shifts[i] + column_shifts[j]) < kInfinity<T>) {
        return false;
      }
      const bool is_impossible = sums[i][j] == 0 && cannot_underflow(i, j);
      result.out[i][j] = is_impossible ? -kInfinity<T> : kNaN<T>;
      return !is_impossible && place.holds(i, j);
    });
  }
  return result;
}

// What an output puts into the two products of backward.
template <typename T>
__device__ T certified_weight(T grad, T record, const GradientScale<T>& scale) {
  return record > 0 ? grad * scale.before * fast_reciprocal(record) : T(0);
}

template <typename T>
__device__ bool any_is_direct(const Patch<T>& records) {
  bool any = false;
  for_each_entry([&](int i, int j) { any = any || is_direct(records[i][j]); });
  return any;
}

template <typename T>
__device__ DirectWeight<T> direct_weight(T grad, T out, T record) {
  return is_direct(record) ? DirectWeight<T>{out, grad * fast_reciprocal(-record)}
                           : DirectWeight<T>{};
}

}  // namespace aten_ops::native::cuda
