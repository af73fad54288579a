#pragma once

#include "native/cuda/device/Overlap.cuh"
#include "native/products/cuda/Reduction.cuh"

// What the Small kernels share. A block holds one or more whole products in shared memory, and
// each thread has at most one patch of a, one of b and one of out.
namespace aten_ops::native::cuda {

struct SmallGrid {
  using Divider = at::cuda::detail::IntDivider<uint32_t>;

  SmallPlan plan;
  int row_patches;
  Divider depth_patches;
  Divider column_patches;
  Divider threads_per_item;

  SmallGrid(const ProductShape& shape, const SmallPlan& small)
      : plan(small),
        row_patches(static_cast<int>(ceil_div(shape.m, kPatch))),
        depth_patches(ceil_div(shape.k, kPatch)),
        column_patches(ceil_div(shape.n, kPatch)),
        threads_per_item(small.threads_per_item) {}
};

// kernel(products, grid, arguments...) uses `planes` matrices of shared memory for each product.
template <typename T, typename Kernel, typename... Arguments>
void launch_small(Kernel kernel, const MatrixProducts& products, int planes,
                  const Arguments&... arguments) {
  const SmallPlan plan = plan_small(products.shape, sizeof(T), planes);
  launch(kernel, products.device,
         {.blocks = ceil_div(products.count(), plan.items_per_block),
          .threads =
              static_cast<int>(round_up(plan.items_per_block * plan.threads_per_item, kWarpSize)),
          .shared_bytes = plan.shared_bytes,
          .overlaps_previous = true},
         DeviceProducts(products), SmallGrid(products.shape, plan), arguments...);
}

// A thread's patch of one matrix, if it has one.
struct Role {
  int i;
  int j;
  bool exists;
  PatchPlace place;
};

// One thread's view of its product.
template <typename T>
class SmallThread {
 public:
  __device__ SmallThread(const DeviceProducts& products, const SmallGrid& grid)
      : grid_(grid),
        slot_(static_cast<int>(grid.threads_per_item.div(threadIdx.x))),
        index(static_cast<int>(threadIdx.x) - slot_ * grid.plan.threads_per_item),
        is_active(slot_ < grid.plan.items_per_block && item() < products.count),
        product(products[item()]) {}

  __device__ int row_patches() const { return grid_.row_patches; }
  __device__ int depth_patches() const { return static_cast<int>(grid_.depth_patches.divisor); }
  __device__ int column_patches() const { return static_cast<int>(grid_.column_patches.divisor); }
  __device__ int threads() const { return grid_.plan.threads_per_item; }

  // `operand` is kOut, kA or kB.
  __device__ Role role(ProductOperand operand) const {
    const auto [i, j] = (operand == kA ? grid_.depth_patches : grid_.column_patches).divmod(index);
    const int rows = static_cast<int>(operand == kB ? product.shape.k : product.shape.m);
    const int columns = static_cast<int>(operand == kA ? product.shape.k : product.shape.n);
    const int row = static_cast<int>(i) * kPatch;
    const int column = static_cast<int>(j) * kPatch;
    const bool exists = is_active && row < rows;
    return {static_cast<int>(i),
            static_cast<int>(j),
            exists,
            {row, column, exists ? ::min(rows - row, kPatch) : 0, ::min(columns - column, kPatch)}};
  }

  // Plane `number`, in the shape of `operand`.
  __device__ Plane<T> plane(int number, ProductOperand operand) const {
    const int items = grid_.plan.items_per_block;
    auto* slots = reinterpret_cast<typename Plane<T>::Slot*>(memory() + items * extras());
    return {slots + (number * items + slot_) * grid_.plan.plane_slots,
            (operand == kA ? depth_patches() : column_patches()) | 1};
  }

  __device__ PatchRow<T>& row_shifts(int i) const { return memory()[slot_ * extras() + i]; }
  __device__ PatchRow<T>& column_shifts(int j) const { return row_shifts(row_patches() + j); }
  __device__ int& exponent() const {
    return reinterpret_cast<int&>(column_shifts(column_patches()));
  }

  // This thread's patch of a or b.
  template <typename scalar_t>
  __device__ Patch<T> load_scores(ProductOperand operand) const {
    return load_patch(product.matrix<scalar_t>(operand), role(operand).place, -kInfinity<T>);
  }

  __device__ void stage(int number, ProductOperand operand, const Patch<T>& patch) const {
    if (const Role own = role(operand); own.exists) {
      plane(number, operand).store(own.i, own.j, patch);
    }
  }

 private:
  static __device__ PatchRow<T>* memory() { return dynamic_shared_memory<PatchRow<T>>(); }
  __device__ int extras() const { return (row_patches() + column_patches() + 1) | 1; }
  __device__ int64_t item() const {
    return int64_t{blockIdx.x} * grid_.plan.items_per_block + slot_;
  }

  const SmallGrid& grid_;
  int slot_;

 public:
  const int index;  // among the threads of its product
  const bool is_active;
  const Product product;
};

// Runs a forward Reduction on the `wanted` entries of each thread's patch of out. The whole block
// calls this, once it has finished with planes 0 and 1.
template <typename Reduction>
__device__ void reduce_small(const DeviceProducts& products, const SmallGrid& grid,
                             PatchMask wanted) {
  using scalar_t = typename Reduction::Scalar;
  using T = typename Reduction::T;
  const SmallThread<T> thread(products, grid);
  const Patch<T> own_a = thread.template load_scores<scalar_t>(kA);
  const Patch<T> own_b = thread.template load_scores<scalar_t>(kB);
  thread.stage(0, kA, own_a);
  thread.stage(1, kB, own_b);
  __syncthreads();
  const Reduction reduction{thread.product};
  const Role out = thread.role(kOut);
#pragma unroll 1
  for (int i = 0; i < out.place.rows; ++i) {
    if (!wanted.row(i).any()) {
      continue;
    }
    std::array<typename Reduction::State, kPatch> states{};
    const auto for_each_term = [&](const auto& body) {
#pragma unroll 1
      for (int depth = 0; depth < thread.depth_patches(); ++depth) {
        const PatchRow<T> a = thread.plane(0, kA).row(out.i, depth, i);
        const Patch<T> b = thread.plane(1, kB).load(depth, out.j);
        for_each_entry([&](int k, int j) { body(states[j], a[k], b[k][j], depth * kPatch + k); });
      }
    };
    if constexpr (Reduction::State::kMainLoop == MainLoop::MaxThenSum) {
      for_each_term([](auto& state, T a, T b, int /*k*/) { state.preview(a, b); });
    }
#pragma unroll
    for (auto& state : states) {
      state.begin_slice();
    }
    for_each_term([](auto& state, T a, T b, int k) { state.add(a, b, k); });
#pragma unroll
    for (auto& state : states) {
      state.end_slice();
    }
    reduction.finish({out.place.row + i, out.place.column, 1, out.place.columns},
                     Patch<typename Reduction::State, 1, kPatch>{states}, wanted.row(i), false);
  }
}

}  // namespace aten_ops::native::cuda
