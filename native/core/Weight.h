#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <numbers>

#include "native/core/Jet.h"
#include "native/core/Limits.h"

// The numbers on which a recursion sums over paths. The code has no branches and calls no library,
// so that loops over it are vectorised on the CPU.
namespace aten_ops::native {

// A sum of larger scores could overflow. They count as NaN, and so does +inf.
inline constexpr double kLargestScore = 1e290;

// What doubling a weight adds to its exponent. Being so small, it lets no sum of finite scores
// overflow.
inline constexpr double kOctave = 0x1p-32;

// `condition ? a : b`. GCC makes branches of nested conditions, and then leaves their loop scalar.
template <std::floating_point T>
C10_DEVICE T choose(bool condition, T a, T b) {
#ifdef __CUDA_ARCH__
  return condition ? a : b;
#else
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const Bits mask = -static_cast<Bits>(condition);
  return std::bit_cast<T>((std::bit_cast<Bits>(a) & mask) | (std::bit_cast<Bits>(b) & ~mask));
#endif
}

// For arguments of different types.
C10_DEVICE inline double choose(bool condition, double a, double b) {
  return choose<double>(condition, a, b);
}

namespace detail {

inline constexpr int kFractionBits = 52;
inline constexpr double kExponentBias = 1023 * kOctave;
// The sum of this and a few octaves has their number in its low bits.
inline constexpr double kIntegerShift = 0x1p52 * kOctave;

// Every fourth term of Taylor's series from term `Term` on, over r^Term.
template <int Term>
C10_DEVICE double exp_terms(double fourth_power) {
  constexpr double kCoefficient = [] {
    double factorial = 1;
    for (int n = 2; n <= Term; ++n) {
      factorial *= n;
    }
    return 1 / factorial;
  }();
  if constexpr (Term + 4 > 13) {
    return kCoefficient;
  } else {
    return kCoefficient + fourth_power * exp_terms<Term + 4>(fourth_power);
  }
}

// For |r| <= log(2) / 2. Horner's rule would make each term wait for the one before.
C10_DEVICE inline double exp_series(double r) {
  const double square = r * r;
  const double fourth = square * square;
  return 1 + r * ((exp_terms<1>(fourth) + r * exp_terms<2>(fourth)) +
                  square * (exp_terms<3>(fourth) + r * exp_terms<4>(fourth)));
}

// The series of atanh(z) / z in w = z^2, from term `Term` on. It converges for |z| <= 0.172.
template <int Term = 0>
C10_DEVICE double atanh_series(double w) {
  if constexpr (Term == 10) {
    return 1.0 / (2 * Term + 1);
  } else {
    return 1.0 / (2 * Term + 1) + w * atanh_series<Term + 1>(w);
  }
}

}  // namespace detail

// 2^n for an exponent of n octaves. It is 0 below the normal range, and also for NaN, which is what
// the difference of two exponents of zeros is.
C10_DEVICE inline double power_of_two(double exponent) {
  using namespace detail;
#ifdef __CUDA_ARCH__
  // A GPU has no maximum of doubles. The high word has all digits of an n in range, and orders as a
  // float does. That of an infinity is NaN, so +inf counts as NaN here.
  const float most = __int_as_float(__double2hiint(kExponentBias));
  const float high = ::fminf(::fmaxf(__int_as_float(__double2hiint(exponent)), -most), most);
  exponent = __hiloint2double(__float_as_int(high), 0);
#else
  exponent = choose(exponent > -kExponentBias, exponent, -kExponentBias);
  exponent = choose(exponent < kExponentBias, exponent, kExponentBias);
#endif
  const auto biased = std::bit_cast<uint64_t>(exponent + (kIntegerShift + kExponentBias));
  return std::bit_cast<double>(biased << kFractionBits);
}

// exp(score) as mantissa * 2^n. The exponent is a double that holds n octaves, so no weight
// underflows, and a recursion needs neither exp nor log. Zero has the exponent -inf, and NaN is in
// the mantissa.
template <int Order>
struct Weight {
  static constexpr int kOrder = Order;
  using Factor = Jet<Order>;  // a weight over a power of two, as matrix products take it
  using Sum = Jet<Order>;     // of products of factors

  Jet<Order> mantissa;
  double exponent;

  static C10_DEVICE Weight zero() { return {{}, -kInfinity<double>}; }
  static C10_DEVICE Weight one() { return {{{1}}, 0}; }
  static C10_DEVICE Weight of_shift(double exponent) { return {{{1}}, exponent}; }
  static C10_DEVICE double exponent_of(double score) {
    using std::numbers::log2e;
    return choose(score > -kLargestScore, std::rint(score * log2e) * kOctave,
                  score * (log2e * kOctave));
  }

  // Not normalised. Its exponent costs no series.
  static C10_DEVICE Weight rough(const Jet<Order>& score) {
    constexpr double kLog2High = 0x1.62e42feep-1 / kOctave;
    constexpr double kLog2Low = 0x1.a39ef35793c76p-33 / kOctave;
    const double x = score.value();
    const double k = exponent_of(x);
    const double rest = (x - k * kLog2High) - k * kLog2Low;
    // Only the rounding of a huge score leaves more.
    const double power = detail::exp_series(choose(std::fabs(rest) < 0.5, rest, 0));
    const double m = choose(x < kLargestScore, power, kNaN<double>);
    const Jet<Order> parts = score.through(m, m, m);
    return {Jet<Order>::generate(
                [&](int p) { return choose(k == -kInfinity<double>, 0, parts.parts[p]); }),
            choose(x < kLargestScore, k, 0)};
  }

  // Normalised.
  static C10_DEVICE Weight of(const Jet<Order>& score) {
    const Weight weight = rough(score);
    const bool is_low = weight.mantissa.value() < 1;
    return {weight.mantissa * choose(is_low, 2.0, 1.0),
            weight.exponent - choose(is_low, kOctave, 0)};
  }

  C10_DEVICE bool is_zero() const { return mantissa.value() == 0; }

  C10_DEVICE Weight operator*(const Weight& other) const {
    return {mantissa * other.mantissa, exponent + other.exponent};
  }

  // Not normalised.
  C10_DEVICE Weight operator+(const Weight& other) const {
    const double top = choose(exponent > other.exponent, exponent, other.exponent);
    return {factor(top) + other.factor(top), top};
  }

  // That of zero is zero.
  C10_DEVICE Weight inverse() const {
    Jet<Order> divisor = mantissa * 1;
    divisor.parts[0] = choose(is_zero(), 1, mantissa.value());
    return {divisor.reciprocal() * choose(is_zero(), 0.0, 1.0),
            choose(is_zero(), -kInfinity<double>, -exponent)};
  }

  // Of the value, which is not negative.
  C10_DEVICE double log() const {
    const Weight normal = normalised();
    const bool is_high = normal.mantissa.value() > std::numbers::sqrt2;
    const double m = normal.mantissa.value() * choose(is_high, 0.5, 1.0);
    const double z = (m - 1) / (m + 1);
    return (normal.exponent + choose(is_high, kOctave, 0)) * (std::numbers::ln2 / kOctave) +
           2 * z * detail::atanh_series(z * z);
  }

  // With the mantissa in [1, 2). It must not be denormal.
  C10_DEVICE Weight normalised() const {
    using namespace detail;
    constexpr uint64_t kMask = 0x7ff;
    const uint64_t biased = (std::bit_cast<uint64_t>(mantissa.value()) >> kFractionBits) & kMask;
    const double excess = std::bit_cast<double>(biased | std::bit_cast<uint64_t>(kIntegerShift)) -
                          (kIntegerShift + kExponentBias);
    return {mantissa * std::bit_cast<double>((kMask - 1 - biased) << kFractionBits),
            choose(is_zero(), -kInfinity<double>, exponent + excess)};
  }

  C10_DEVICE Factor factor(double shift) const { return mantissa * power_of_two(exponent - shift); }

  static C10_DEVICE Sum term(const Factor& a, const Factor& b) { return a * b; }

  // The sum of term(0) ... term(count - 1). It is not normalised.
  template <typename Team, typename Term>
  static C10_DEVICE Weight add(Team& team, int64_t count, const Term& term) {
    const double top = team.max(count, [&](int64_t i) { return term(i).exponent; });
    return {team.sum(count, [&](int64_t i) { return term(i).factor(top); }), top};
  }

  // Packed, a normalised weight is the one number n + mantissa - 1. That is as precise as a
  // score in float64.
  using Words = std::array<double, Jet<Order>::kParts + 1>;

  C10_DEVICE Words encode(bool is_packed) const {
    Words words;
    mantissa.store(words.data(), 1);
    words.back() = exponent;
    words[0] = choose(is_packed, exponent / kOctave + (words[0] - 1), words[0]);
    return words;
  }

  static C10_DEVICE Weight decode(const Words& words, bool is_packed) {
    Weight weight{Jet<Order>::load(words.data(), 1), words.back()};
    if constexpr (Order == 0) {
      const double k = std::floor(words[0]);
      const double m = choose(k == -kInfinity<double>, 0, (words[0] - k) + 1);
      weight = {{{choose(is_packed, m, words[0])}}, choose(is_packed, k * kOctave, words[1])};
    }
    return weight;
  }
};

C10_DEVICE inline Weight<0> choose(bool condition, const Weight<0>& a, const Weight<0>& b) {
  return {{{choose(condition, a.mantissa.value(), b.mantissa.value())}},
          choose(condition, a.exponent, b.exponent)};
}

}  // namespace aten_ops::native
