#pragma once

#include "native/core/Rounding.h"
#include "native/core/Weight.h"

// How the stages see the caller's tensors, which are float32 or float64 here.
namespace aten_ops::native::chain {

// Indexed by sequence, step, previous state and state. It ignores those that it does not vary with,
// and reads as zero if it is absent.
struct Input {
  const void* data = nullptr;
  bool is_double = false;
  std::array<int64_t, 4> strides{};

  C10_DEVICE double operator()(int64_t b, int64_t t = 0, int64_t i = 0, int64_t j = 0) const {
    if (data == nullptr) {
      return 0;
    }
    const int64_t offset = b * strides[0] + t * strides[1] + i * strides[2] + j * strides[3];
    return is_double ? static_cast<const double*>(data)[offset]
                     : static_cast<const float*>(data)[offset];
  }

  // Calls body(first) with a typed pointer to (b, t), so that its loops have no branch.
  template <typename Body>
  C10_DEVICE void visit(int64_t b, int64_t t, const Body& body) const {
    const int64_t offset = b * strides[0] + t * strides[1];
    is_double ? body(static_cast<const double*>(data) + offset)
              : body(static_cast<const float*>(data) + offset);
  }
};

// An input, and then the directions in which it is differentiated.
template <int Order>
struct Field {
  std::array<Input, Order + 1> inputs;

  C10_DEVICE Jet<Order> operator()(int64_t b, int64_t t, int64_t i, int64_t j) const {
    return Jet<Order>::generate([&](int p) { return p <= Order ? inputs[p](b, t, i, j) : 0; });
  }
};

// Contiguous. It drops what it is given if it is absent.
struct Output {
  void* data = nullptr;
  bool is_double = false;

  template <typename Body>
  C10_DEVICE void visit(const Body& body) const {
    if (data != nullptr) {
      is_double ? body(static_cast<double*>(data)) : body(static_cast<float*>(data));
    }
  }

  template <typename Team, typename Value>
  C10_DEVICE void write_row(Team& team, int64_t row, int64_t count, const Value& value) const {
    visit([&]<typename T>(T* first) {
      T* const target = first + row * count;
      team.for_each(count, [&](int64_t j) { target[j] = static_cast<T>(value(j)); });
    });
  }

  template <typename Team>
  C10_DEVICE void write_one(Team& team, int64_t index, double value) const {
    write_row(team, index, 1, [&](int64_t /*j*/) { return value; });
  }
};

// The sizes of a batch. Step t of sequence b is row b * steps + t.
struct Chains {
  int64_t sequences = 0;
  int64_t steps = 0;
  int64_t states = 0;
  const void* lengths = nullptr;  // contiguous, and checked already if it is on the CPU
  bool has_long_lengths = false;

  constexpr int64_t rows() const { return sequences * steps; }

  C10_DEVICE int64_t length(int64_t b) const {
    if (lengths == nullptr) {
      return steps;
    }
    const int64_t given = has_long_lengths ? static_cast<const int64_t*>(lengths)[b]
                                           : static_cast<const int32_t*>(lengths)[b];
#ifdef __CUDA_ARCH__
    CUDA_KERNEL_ASSERT_MSG(0 <= given && given <= steps,
                           "aten_ops: expected each of lengths to be in [0, T]");
#endif
    return given;
  }
};

// The gradients that have a value for each state. `start` and `end` have a row for each sequence.
struct StateGradients {
  Output emissions, start, end;

  // Those of step t of sequence b, from value(state). Padding gets zeros.
  template <typename Team, typename Value>
  C10_DEVICE void write(Team& team, const Chains& chains, int64_t b, int64_t t,
                        const Value& value) const {
    const int64_t length = chains.length(b);
    const int64_t row = b * chains.steps + t;
    if (t >= length) {
      const auto zero = [](int64_t /*j*/) { return 0.0; };
      emissions.write_row(team, row, chains.states, zero);
      start.write_row(team, b, t == 0 ? chains.states : 0, zero);
      end.write_row(team, b, t == 0 ? chains.states : 0, zero);
      return;
    }
    emissions.write_row(team, row, chains.states, value);
    if (t == 0) {
      start.write_row(team, b, chains.states, value);
    }
    if (t == length - 1) {
      end.write_row(team, b, chains.states, value);
    }
  }
};

// The scores of the states at each step, with `start` and `end` added where they apply.
template <int Order>
struct StateScores {
  Field<Order> emissions, start, end;

  C10_DEVICE Jet<Order> operator()(int64_t b, int64_t t, int64_t length, int64_t j) const {
    Jet<Order> score = emissions(b, t, 0, j);
    if (t == 0) {
      score = score + start(b, 0, 0, j);
    }
    return t == length - 1 ? score + end(b, 0, 0, j) : score;
  }

  // Stores those of a whole step. The CPU vectorises only a loop without branches.
  template <typename Team>
  C10_DEVICE void copy(Team& team, int64_t b, int64_t t, int64_t length, int64_t states,
                       double* target, int64_t plane) const {
    if constexpr (Team::kIsSerial && Order == 0) {
      if (0 < t && t < length - 1 && emissions.inputs[0].strides[3] == 1) {
        emissions.inputs[0].visit(b, t, [&](const auto* row) {
          team.for_each(states, [=](int64_t j) { target[j] = row[j]; });
        });
        return;
      }
    }
    team.for_each(states, [&](int64_t j) { (*this)(b, t, length, j).store(target + j, plane); });
  }

  // What the additions of `start` and `end` lose.
  C10_DEVICE double rounding(int64_t b, int64_t t, int64_t length, int64_t j) const {
    const double emission = emissions.inputs[0](b, t, 0, j);
    const double first = t == 0 ? start.inputs[0](b, 0, 0, j) : 0;
    const double last = t == length - 1 ? end.inputs[0](b, 0, 0, j) : 0;
    const double sum = emission + first;
    return rounding_of_sum(emission, first, sum) + rounding_of_sum(sum, last, sum + last);
  }
};

// The matrices of a tensor of transitions: one or one for each sequence, times one or one for each
// step but the last.
struct Matrices {
  int64_t sequences = 1;
  int64_t steps = 1;

  constexpr int64_t count() const { return sequences * steps; }
};

}  // namespace aten_ops::native::chain
