#include "dispatch/Types.h"
#include "native/core/Parallel.h"
#include "native/cpu/Math.h"
#include "native/losses/cpu/Kernels.h"
#include "native/losses/linear/Stages.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// A whole tile. See linear/Tiles.h.
template <typename T>
class TileSlice {
 public:
  using Value = Vec<T>;

  void load(const T* logits, int64_t count) {
    logits_ = logits;
    count_ = count;
    for_each([&](int i) { values_[i] = given(i); });
  }

  template <typename scalar_t>
  void store(scalar_t* weights) const {
    for_each([&](int i) { store_narrowed(weights + i * kLanes<T>, values_[i]); });
  }

  template <typename Body>
  static void for_each(const Body& body) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      body(i);
    }
  }

  Value& operator[](int i) { return values_[i]; }
  static Value column(int i) { return Value::arange(T(0), T(1)) + Value(T(i * kLanes<T>)); }
  static Value look_up(const T* table, int i) { return Value::loadu(table + i * kLanes<T>); }
  static bool any(bool flag) { return flag; }
  static bool is_leader() { return true; }

  template <typename Combine>
  static T reduce(const Value& value, const Combine& combine) {
    return lanes_of(reduce_lanes(value, combine))[0];
  }

  Value slope(const Softcap<Value>& softcap, const T* bias, int i) const {
    return softcap.slope(bias == nullptr ? given(i) : given(i) + look_up(bias, i));
  }

 private:
  static constexpr int kCount = kTileClasses / kLanes<T>;

  Value given(int i) const {
    const Value logits = look_up(logits_, i);
    return count_ >= kTileClasses ? logits : logits & (column(i) < Value(T(count_)));
  }

  std::array<Value, kCount> values_;
  const T* logits_ = nullptr;
  int64_t count_ = 0;
};

template <typename scalar_t>
[[gnu::flatten]] void run_given(const GivenTiles<scalar_t>& tiles, int64_t begin, int64_t end) {
  TileSlice<at::opmath_type<scalar_t>> slice;
  for (int64_t line = begin; line < end; ++line) {
    tiles(slice, line);
  }
}

}  // namespace

void given_tiles(const LinearCall& call, const TileWork& work) {
  dispatch_floating(call.dtype, [&]<typename scalar_t>() {
    const GivenTiles<scalar_t> tiles(call, work);
    parallel_for(call.tokens * tiles.across(), kGrainElements / kTileClasses,
                 [&](int64_t begin, int64_t end) { run_given(tiles, begin, end); });
  });
}

void linear_stage(const LinearCall& call, const LinearStage& stage) {
  dispatch_floating(call.dtype, [&]<typename scalar_t>() {
    const TokenStages<scalar_t> stages(call);
    const int64_t grain = ceil_div(kGrainElements, stage.width + 32);
    parallel_for(call.tokens, grain, [&](int64_t begin, int64_t end) {
      const auto run = [&](const auto& work) {
        const SerialTeam team;
        for (int64_t token = begin; token < end; ++token) {
          stages.run(work, team, token);
        }
      };
      std::visit(run, stage.work);
    });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
