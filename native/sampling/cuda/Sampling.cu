#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/PhiloxUtils.cuh>
#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/core/Forced.h"
#include "native/core/PlanLog.h"
#include "native/core/Rows.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Overlap.cuh"
#include "native/sampling/cuda/Kernels.h"
#include "native/sampling/cuda/Race.cuh"
#include "native/sampling/cuda/Search.cuh"

// A cluster takes a row, and each block finds the cut in its own part. The threads then race with
// the mass that is left to them, and the winner's tokens race for the draw.
namespace aten_ops::native::cuda {
namespace {

using namespace sampling;

struct SamplingArguments {
  BatchLocator<2> rows;
  int64_t step;
  int tokens;
  SamplingPlan plan;
  Call call;
  at::PhiloxCudaState philox;
};

template <typename T>
__device__ T max_or_nan(T a, T b) {
  if constexpr (std::is_same_v<T, float>) {
    return at_least(a, b);
  } else {
    return ::isnan(a) || a > b ? a : b;
  }
}

// Signed bits, with those of negative numbers turned over, are in the order of their numbers.
__device__ float top_of_warp(float top) {
  const auto turned = [](int bits) { return bits ^ (bits >> 31 & INT_MAX); };
  return __int_as_float(turned(__reduce_max_sync(kAllLanes, turned(__float_as_int(top)))));
}

__device__ double top_of_warp(double top) {
  return reduce_warp(top, [](double a, double b) { return max_or_nan(a, b); });
}

// Each lane reads one, so that tensors of settings cost one wait together.
__device__ std::array<double, kSettings> read_settings(const Call& call, int64_t row) {
  const auto setting = static_cast<Setting>(Crew::lane() % kSettings);
  const double value = call.settings[setting][row];
  if (!is_valid(setting, value)) {
    CUDA_KERNEL_ASSERT_MSG(setting != kTemperature,
                           "aten_ops: expected each temperature to be finite and at least 0");
    CUDA_KERNEL_ASSERT_MSG(setting != kTopK, "aten_ops: expected each top_k to be at least 0");
    CUDA_KERNEL_ASSERT_MSG(false, "aten_ops: expected each top_p and min_p to be in [0, 1]");
  }
  const auto of = [&](Setting each) { return __shfl_sync(kAllLanes, value, each); };
  return {of(kTemperature), of(kTopK), of(kTopP), of(kMinP)};
}

// Of a thread, a warp or a row. The mass is relative to the top. `floor` is where to look for a
// cut, and may be wrong.
template <typename T>
struct alignas(16) Survey {
  T top = -kInfinity<T>;
  T mass = 0;
  T floor = kInfinity<T>;
};

// The same for a draw. The key is relative to the top too.
template <typename T>
struct alignas(16) Entry {
  T top = -kInfinity<T>;
  T mass = 0;
  Race race;
};

template <typename scalar_t>
class RowSampler {
  using Own = Part<scalar_t>;
  using T = typename Own::T;
  using Batch = typename Own::Batch;
  using Times = std::array<float, 2>;  // a lane takes two of the winner's tokens at a time
  static constexpr int kRecords = Crew::kRecordsPerLane;

 public:
  // This runs while the part is on its way to shared memory.
  __device__ RowSampler(const SamplingArguments& arguments, const Crew& crew, const Own& part,
                        char* result)
      : arguments_(arguments),
        call_(arguments.call),
        crew_(crew),
        result_(result),
        row_(call_.row_of(result_)),
        rules_(read_settings(call_, row_), arguments.tokens),
        weigh_(Weigh<T>::at(rules_.temperature)),
        part_(part) {
    if (call_.job == Job::Draw) {
      const auto [key, offset] = at::cuda::philox::unpack(arguments_.philox);
      const uint64_t seed = call_.seed_of(row_, random_bits(random_bits(key, 1), offset));
      inverse_time_ = inverse_time(seed, ~uint64_t{0} - entrant());
      if (Crew::thread() == 0) {
        kept_seed() = seed;
      }
    }
  }

  __device__ void run() {
    if (Crew::thread() < 2) {
      memory().taken[Crew::thread()] = 0;
    }
    part_.finish_staging();
    const Survey<T> own = survey_thread();
    T top = top_of_warp(own.top);
    T mass = -1;
    // Otherwise each warp draws with its own top, and the blocks meet only once.
    if (call_.job != Job::Draw || !(rules_.keeps_all() || rules_.is_greedy())) {
      const Survey<T> survey = survey_row({top, weigh_.below(top)(own.top), own.floor});
      top = survey.top;
      if (top > -kInfinity<T>) {
        mass = find_cut(survey, own.top);
      }
    }
    if (call_.job == Job::Filter || call_.job == Job::Mask) {
      write([&](T logit, int /*index*/) { return rules_.filtered(call_.job, logit, top); });
    } else if (call_.job == Job::Draw && rules_.is_greedy()) {
      draw(top, 0, first_with(top));
    } else {
      mass = mass < 0 ? mass_of_thread(top) : mass;
      if (call_.job == Job::Draw) {
        draw(top, mass, {static_cast<float>(mass) * inverse_time_, entrant()});
      } else {
        const Slopes<T> slopes(call_, row_, rules_, top, survey_row({top, mass}).mass);
        const Weigh<T> weigh = weigh_.below(top);
        write([&](T logit, int index) { return slopes(index, weigh(logit)); });
      }
    }
    crew_.leave();
  }

 private:
  __device__ SearchMemory<T>& memory() const {
    return *crew_.shared<SearchMemory<T>>(kMeetingBytes);
  }

  // The search has no registers to spare for it.
  static __device__ uint64_t& kept_seed() {
    __shared__ uint64_t seed;
    return seed;
  }

  __device__ int entrant() const { return crew_.rank * kMaxSamplingThreads + Crew::thread(); }

  // The thread's top, and as a floor one of its tokens.
  __device__ Survey<T> survey_thread() const {
    Survey<T> own;
    part_.for_each([&](const Batch& batch) {
      own.top = max_or_nan(own.top, batch.fold([](T logit) { return logit; }, max_or_nan<T>));
      own.floor = batch.logits[0] > -kInfinity<T> ? batch.logits[0] : own.floor;
    });
    return own;
  }

  __device__ T mass_of_thread(T top) const {
    const Weigh<T> weigh = weigh_.below(top);
    CompensatedSum<T> mass;
    part_.for_each([&](const Batch& batch) { mass.add(batch.fold(weigh, std::plus<T>())); });
    return mass.total;
  }

  // For the leader: the top of the row, and its mass.
  template <typename Record>
  __device__ std::pair<T, T> merge(const std::array<Record, kRecords>& records) const {
    const T top =
        top_of_warp(fold_tree<kRecords>([&](int i) { return records[i].top; }, max_or_nan<T>));
    const auto mass = [&](int i) { return records[i].mass * weigh_.below(top)(records[i].top); };
    return {top, reduce_warp(fold_tree<kRecords>(mass, UnfusedPlus{}), UnfusedPlus{})};
  }

  // `own` has the top of the thread's warp.
  __device__ Survey<T> survey_row(const Survey<T>& own) {
    crew_.post(Survey<T>{own.top, reduce_warp(own.mass, UnfusedPlus{}), -top_of_warp(-own.floor)});
    return crew_.follow([&] {
      const auto records = crew_.records(Survey<T>{});
      const auto [top_of_row, mass_of_row] = merge(records);
      const T depth = fold_tree<kRecords>([&](int i) { return -records[i].floor; }, Max{});
      return Survey<T>{top_of_row, mass_of_row, -top_of_warp(depth)};
    });
  }

  // The survey has the mass of the threads' tops. Returns the mass that the thread keeps, or -1 if
  // that is not known.
  __device__ T find_cut(const Survey<T>& survey, T top_of_thread) {
    const T top = survey.top;
    const Weigh<T> weigh = weigh_.below(top);
    Found<T> found{{}, top == kInfinity<T> || rules_.is_greedy() ? top : -kLargest<T>, -1};
    const auto spread = [&](T reach) {
      const T low = ::fmax(top - reach, found.low);
      return Range<T>{survey.floor <= top ? ::fmax(survey.floor, low) : low, top};
    };
    // So few tokens can all be ranked.
    const bool is_short = arguments_.tokens <= SearchMemory<T>::kOwnCandidates / 2;
    int turn = 0;
    if (rules_.top_k > 0) {
      // Further down lie mostly masks, which would leave one bin for all other logits.
      constexpr T kReach = 128;
      Search<scalar_t, false> search(crew_, part_, rules_, weigh, top_of_thread, memory(), turn);
      found = search.run({found.low, top}, spread(kReach), is_short ? 0 : arguments_.tokens);
      part_.cut_at(found.cut);
    }
    if (rules_.has_top_p()) {
      // All tokens that lie further down have less mass together than top-p leaves out.
      const T share = (1 - rules_.top_p) * survey.mass;
      const T reach = rules_.temperature * fast_log(arguments_.tokens * fast_reciprocal(share));
      Search<scalar_t, true> search(crew_, part_, rules_, weigh, top_of_thread, memory(), turn);
      const T places = arguments_.plan.part * fast_reciprocal(T(Crew::threads())) + Own::kBatch;
      found = search.run({found.low, top}, spread(reach),
                         is_short || rules_.top_k > 0 ? 0 : survey.mass * places);
      part_.cut_at(found.cut);
    }
    if (rules_.min_p > 0 || top == kInfinity<T>) {
      part_.cut_at(rules_.cut_by_min_p(top));
      return -1;
    }
    return found.mass;
  }

  template <typename Value>
  __device__ void write(const Value& value) const {
    crew_.finish_reading();
    part_.write(reinterpret_cast<scalar_t*>(result_), value);
  }

  // The entrant is the index of the thread's first token that has this logit.
  __device__ Race first_with(T top) const {
    Race first;
    part_.for_each([&](const Batch& batch) {
      const uint32_t marks = batch.marks([&](T logit) { return logit == top; });
      if (marks != 0) {
        first = first + Race{1, batch.index(__ffs(static_cast<int>(marks)) - 1)};
      }
    });
    return first;
  }

  // The thread's mass and key are relative to `own_top`, which all of its warp have.
  __device__ void draw(T own_top, T own_mass, const Race& own) {
    crew_.post(Entry<T>{own_top, reduce_warp(own_mass, UnfusedPlus{}), own.over_warp()});
    if (!Crew::is_leader()) {
      crew_.finish_reading();
      return;
    }
    const auto entries = crew_.records(Entry<T>{});
    const Times times = times_at(Crew::lane());  // while the entries are on their way
    const auto [top, mass] = merge(entries);
    crew_.finish_reading();
    const Weigh<T> weigh = weigh_.below(top);
    const auto scaled = [&, top = top](int i) {
      const T factor = rules_.is_greedy() ? entries[i].top == top : weigh(entries[i].top);
      return Race{entries[i].race.key * static_cast<float>(factor), entries[i].race.entrant};
    };
    const int winner = fold_tree<kRecords>(scaled, std::plus<Race>()).over_warp().entrant;
    if (!(top > -kInfinity<T>) || rules_.is_greedy()) {
      if (crew_.rank == 0 && Crew::lane() == 0) {
        top > -kInfinity<T> ? report(winner, 0) : report(-1, kNaN<T>);
      }
    } else if (winner / kMaxSamplingThreads == crew_.rank) {
      draw_token(winner % kMaxSamplingThreads, top, mass, times);
    }
  }

  __device__ Times times_at(int place) const {
    return {inverse_time(kept_seed(), place), inverse_time(kept_seed(), place + kWarpSize)};
  }

  __device__ void draw_token(int thread, T top, T mass, Times times) const {
    Race best;
    T best_logit = top;
#pragma unroll 1
    for (int place = Crew::lane();; times = times_at(place)) {
#pragma unroll
      for (const float time : times) {
        const int index = part_.index(place, thread);
        const T logit = index < part_.end() ? part_[index] : -kInfinity<T>;
        best = best + Race{static_cast<float>(weigh_.below(top)(logit)) * time, index};
        best_logit = best.entrant == index ? logit : best_logit;
        place += kWarpSize;
      }
      if (part_.index(place, thread) >= part_.end()) {
        break;
      }
    }
    const T log_probability = rules_.log_probability(best_logit, top, mass);
    if (best.over_warp().entrant == best.entrant) {
      report(best.entrant, log_probability);
    }
  }

  __device__ void report(int index, T log_probability) const {
    call_.indices[row_] = index;
    *reinterpret_cast<T*>(result_) = log_probability;
  }

  const SamplingArguments& arguments_;
  const Call& call_;
  Crew crew_;
  char* const result_;
  const int64_t row_;
  const Rules<T> rules_;
  const Weigh<T> weigh_;
  Own part_;
  float inverse_time_ = 0;  // in the race of the threads
};

template <typename scalar_t>
__global__ void __launch_bounds__(kMaxSamplingThreads, sizeof(scalar_t) == 8 ? 1 : 3)
    sampling_kernel(const __grid_constant__ SamplingArguments arguments) {
  const unsigned blocks = arguments.plan.blocks;
  const Crew crew(arguments.plan.blocks, static_cast<int>(blockIdx.x % blocks));
  const Row operands{arguments.rows.locate(blockIdx.x / blocks)};
  const int first = ::min(crew.rank * arguments.plan.part, arguments.tokens);
  using Own = Part<scalar_t>;
  auto* const slots =
      crew.shared<typename Own::Packed>(kMeetingBytes + search_bytes(sizeof(typename Own::T)));
  const Own part(operands.operand<const scalar_t>(1), arguments.step, first,
                 ::min(arguments.plan.part, arguments.tokens - first), slots,
                 arguments.plan.is_staged);
  overlap_with_neighbours();
  part.start_staging();
  RowSampler<scalar_t>(arguments, crew, part, operands.data[0]).run();
}

at::PhiloxCudaState next_state(const std::optional<at::Generator>& generator) {
  auto* const source = at::get_generator_or_default<at::CUDAGeneratorImpl>(
      generator, at::cuda::detail::getDefaultCUDAGenerator());
  const std::scoped_lock lock(source->mutex_);
  return source->philox_cuda_state(/*increment=*/4);
}

}  // namespace

void sample_rows(const Rows& rows, const Call& call,
                 const std::optional<at::Generator>& generator) {
  const c10::cuda::CUDAGuard guard(rows.device);
  const SamplingProblem problem{static_cast<int>(rows.length),
                                static_cast<int>(c10::elementSize(rows.dtypes[1]))};
  const DeviceLimits limits = stream_limits(rows.device);
  const SamplingPlanner* forced = Forced<SamplingPlanner>::current();
  const SamplingPlan plan =
      forced != nullptr ? (*forced)(problem, limits) : plan_sampling(problem, limits);
  log_plan("sampling", plan, rows.count(), " x ", rows.length);
  const bool uses_generator = call.job == Job::Draw && call.seeds == nullptr;
  const SamplingArguments arguments{
      BatchLocator<2>(rows),
      rows.steps[1],
      problem.tokens,
      plan,
      call,
      uses_generator ? next_state(generator) : at::PhiloxCudaState(0, 0)};
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    launch(sampling_kernel<scalar_t>, rows.device,
           {.blocks = rows.count() * plan.blocks,
            .threads = plan.threads,
            .shared_bytes = plan.shared_bytes,
            .cluster_blocks = plan.blocks,
            .overlaps_previous = true},
           arguments);
  });
}

}  // namespace aten_ops::native::cuda
