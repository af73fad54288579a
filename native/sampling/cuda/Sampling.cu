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
#include "native/sampling/cuda/Search.cuh"

// A cluster takes a row. Each block finds the cut in its own part, and draws a token from what is
// left of that. One of those draws then wins.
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

template <typename T>
__device__ Range<T> hull(const Range<T>& a, const Range<T>& b) {
  return {::fmin(a.low, b.low), max_or_nan(a.high, b.high)};
}

// Of a part or a row. `floor` is where to look for a cut, and may be wrong.
template <typename T>
struct Survey {
  T top;
  T floor;
  T mass;
};

// Short times, by which small weights win a Race, have all their digits.
__device__ float exponential_time(uint64_t seed, uint64_t index) {
  const float uniform = static_cast<float>(random_bits(seed, index) | 1) * 0x1p-64F;
  return -::log1pf(-::fmin(uniform, 1 - 0x1p-20F));
}

// Of all entrants, the one with the largest weight over an exponential time wins, and it does so in
// proportion to its weight.
template <typename T>
struct Race {
  T mass;
  float key;
  int entrant;

  __device__ Race operator+(const Race& other) const {
    const bool wins = key > other.key || (key == other.key && entrant < other.entrant);
    return {UnfusedPlus{}(mass, other.mass), wins ? key : other.key,
            wins ? entrant : other.entrant};
  }
};

// A block's draw. Its weights are relative to `top`.
template <typename T>
struct Drawn {
  T top;
  T logit;
  Race<T> race;
};

template <typename scalar_t>
class RowSampler {
  using Own = Part<scalar_t>;
  using T = typename Own::T;
  using Batch = typename Own::Batch;

 public:
  // This runs while the part is on its way to shared memory.
  __device__ RowSampler(const SamplingArguments& arguments, const Crew& crew, const Own& part,
                        char* result)
      : arguments_(arguments),
        call_(arguments.call),
        crew_(crew),
        result_(result),
        row_(call_.row_of(result_)),
        rules_(call_, row_, arguments.tokens),
        seed_(seed()),
        time_(exponential_time(seed_, ~uint64_t{0} - (crew.rank * Own::threads() + Own::thread()))),
        part_(part) {}

  __device__ void run() {
    // Then each block draws with its own top, and the blocks meet only once.
    const bool is_simple = call_.job == Job::Draw && (rules_.keeps_all() || rules_.is_greedy());
    is_simple ? crew_.open<Drawn<T>>() : crew_.open<Survey<T>>();
    if (Own::thread() == 0) {
      memory().taken = 0;
    }
    part_.finish_staging();
    Survey<T> survey = survey_part();
    if (!is_simple) {
      survey = survey_row(survey);
      if (survey.top > -kInfinity<T>) {
        find_cut(survey);
      }
      // No block ends before all have come here, and so have read what they need of its memory.
      crew_.open<Drawn<T>>();
    }
    if (call_.job == Job::Filter || call_.job == Job::Mask) {
      part_.write(reinterpret_cast<scalar_t*>(result_), [&](T logit, int /*index*/) {
        return rules_.filtered(call_.job, logit, survey.top);
      });
      crew_.gather(Drawn<T>{});
      return;
    }
    const Drawn<T>* const parts = crew_.gather(draw_from_part(survey.top));
    if (call_.job == Job::Gradient) {
      const Slopes<T> slopes(call_, row_, rules_, survey.top, merged(parts).race.mass);
      const Weigh<T> weigh(survey.top, rules_.temperature);
      part_.write(reinterpret_cast<scalar_t*>(result_),
                  [&](T logit, int index) { return slopes(index, weigh(logit)); });
    } else if (crew_.rank == 0 && Own::thread() < kWarpSize) {
      const auto [top, logit, race] = merged(parts);
      const T log_probability =
          rules_.is_greedy() ? 0 : rules_.log_probability(logit, top, race.mass);
      if (Own::thread() == 0) {
        call_.indices[row_] = top > -kInfinity<T> ? race.entrant : -1;
        *reinterpret_cast<T*>(result_) = top > -kInfinity<T> ? log_probability : kNaN<T>;
      }
    }
  }

 private:
  static __device__ SearchMemory<T>& memory() { return *dynamic_shared_memory<SearchMemory<T>>(); }

  __device__ Survey<T> survey_part() const {
    T top = -kInfinity<T>;
    T floor = kInfinity<T>;
    const auto same = [](T logit) { return logit; };
    const bool has_floor = rules_.has_top_p() && rules_.top_k == 0;
    part_.for_each([&](const Batch& batch) {
      top = max_or_nan(top, batch.fold(same, max_or_nan<T>));
      if (has_floor) {
        const T least = batch.fold(same, [](T a, T b) { return ::fmin(a, b); });
        floor = least > -kInfinity<T> ? ::fmin(floor, least) : floor;
      }
    });
    // Each thread has a token at least as large as the lowest of their tops.
    if (rules_.top_k > 0) {
      const bool are_enough = rules_.top_k <= crew_.blocks * Own::threads();
      floor = !are_enough ? -kInfinity<T> : top > -kInfinity<T> ? top : floor;
    }
    const Range<T> both = reduce_block(Range<T>{floor, top}, hull<T>);
    return {both.high, both.low, 0};
  }

  // Of this thread's tokens.
  __device__ T mass_of(const Weigh<T>& weigh) const {
    RunningSum<T> mass;
    part_.for_each([&](const Batch& batch) { mass.add(batch.fold(weigh, std::plus<T>())); },
                   rules_.top_k > 0);
    return mass.total;
  }

  // With the mass only if top-p comes first.
  __device__ Survey<T> survey_row(Survey<T> own) const {
    if (rules_.has_top_p() && rules_.top_k == 0) {
      own.mass = reduce_block(mass_of({own.top, rules_.temperature}), std::plus<T>());
    }
    const Survey<T>* const parts = crew_.gather(own);
    own = crew_.lane() < crew_.blocks ? parts[crew_.lane()]
                                      : Survey<T>{-kInfinity<T>, kInfinity<T>, 0};
    const Range<T> all = reduce_crew(Range<T>{own.floor, own.top}, hull<T>);
    const T mass = own.mass * Weigh<T>(all.high, rules_.temperature)(own.top);
    return {all.high, all.low, reduce_crew(mass, UnfusedPlus{})};
  }

  __device__ void find_cut(const Survey<T>& survey) {
    const T top = survey.top;
    const Weigh<T> weigh(top, rules_.temperature);
    Range<T> bracket{top == kInfinity<T> || rules_.is_greedy() ? top : -kLargest<T>, top};
    const auto spread = [&](bool by_mass) {
      const T low = ::fmax(top - rules_.reach(by_mass, arguments_.tokens), bracket.low);
      return Range<T>{survey.floor <= top ? ::fmax(survey.floor, low) : low, top};
    };
    // So few tokens can all be ranked.
    const bool is_short = arguments_.tokens <= SearchMemory<T>::kOwnCandidates;
    int turn = 0;
    if (rules_.top_k > 0) {
      const Search<scalar_t, false> search{crew_, part_, rules_, weigh, memory(), turn};
      part_.cut_at(search.run(bracket, spread(false), is_short ? 0 : arguments_.tokens));
      bracket.high = top;
    }
    if (rules_.has_top_p()) {
      const Search<scalar_t, true> search{crew_, part_, rules_, weigh, memory(), turn};
      part_.cut_at(search.run(bracket, spread(true), is_short ? 0 : survey.mass));
    }
    if (rules_.min_p > 0 || top == kInfinity<T>) {
      part_.cut_at(rules_.cut_by_min_p(top));
    }
  }

  __device__ uint64_t seed() const {
    const auto [key, offset] = at::cuda::philox::unpack(arguments_.philox);
    return call_.seed_of(row_, random_bits(random_bits(key, 1), offset));
  }

  // The threads race, and then the winner's tokens do. The key is that of the first race.
  __device__ Drawn<T> draw_from_part(T top) const {
    const auto run = [](const Race<T>& own) { return reduce_block(own, std::plus<Race<T>>()); };
    const int thread = Own::thread();
    if (call_.job == Job::Draw && rules_.is_greedy()) {
      Race<T> first{0, 0, INT_MAX};
      const auto find = [&](const Batch& batch) {
#pragma unroll
        for (int i = 0; i < Own::kBatch; ++i) {
          first = batch.logits[i] == top ? first + Race<T>{0, 1, batch.index(i)} : first;
        }
      };
      part_.for_each(find, true, top);
      return {top, top, run(first)};
    }

    const Weigh<T> weigh(top, rules_.temperature);
    const T mass = mass_of(weigh);
    const Race<T> of_threads = run({mass, static_cast<float>(mass) / time_, thread});
    Race<T> own{0, 0, INT_MAX};
    const int stride = Own::threads() * Own::kWidth;
    for (int i = thread / Own::kWidth * stride + of_threads.entrant * Own::kWidth +
                 thread % Own::kWidth;
         i < part_.length(); i += Own::threads() * Own::threads()) {
      const int index = part_.first() + i;
      own =
          own + Race<T>{0, static_cast<float>(weigh(part_[index])) / exponential_time(seed_, index),
                        index};
    }
    const int index = run(own).entrant;
    return {top, index < INT_MAX ? part_[index] : top, {of_threads.mass, of_threads.key, index}};
  }

  // A whole warp calls this.
  __device__ Drawn<T> merged(const Drawn<T>* parts) const {
    const auto [own_top, logit, own] = crew_.lane() < crew_.blocks
                                           ? parts[crew_.lane()]
                                           : Drawn<T>{-kInfinity<T>, 0, {0, 0, INT_MAX}};
    const T top = reduce_crew(own_top, max_or_nan<T>);
    const T factor =
        rules_.is_greedy() ? own_top == top : Weigh<T>(top, rules_.temperature)(own_top);
    const Race<T> race =
        reduce_crew(Race<T>{own.mass * factor, own.key * static_cast<float>(factor), own.entrant},
                    std::plus<Race<T>>());
    return {top, reduce_crew(own.entrant == race.entrant ? logit : -kInfinity<T>, Max{}), race};
  }

  const SamplingArguments& arguments_;
  const Call& call_;
  const Crew crew_;
  char* const result_;
  const int64_t row_;
  const Rules<T> rules_;
  const uint64_t seed_;
  const float time_;  // in the race of the threads
  Own part_;
};

template <typename scalar_t>
__global__ void __launch_bounds__(kMaxSamplingThreads, sizeof(scalar_t) == 8 ? 1 : 3)
    sampling_kernel(const __grid_constant__ SamplingArguments arguments) {
  const int blocks = arguments.plan.blocks;
  const Crew crew{blocks, static_cast<int>(blockIdx.x) & (blocks - 1)};
  const Row operands{arguments.rows.locate(blockIdx.x / blocks)};
  overlap_with_neighbours();
  const int first = ::min(crew.rank * arguments.plan.part, arguments.tokens);
  using Own = Part<scalar_t>;
  auto* const slots = dynamic_shared_memory<typename Own::Packed>() +
                      search_bytes(sizeof(typename Own::T)) / kPackBytes;
  const Own part(operands.operand<const scalar_t>(1), arguments.step, first,
                 ::min(arguments.plan.part, arguments.tokens - first), slots,
                 arguments.plan.is_staged);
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
