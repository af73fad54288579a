#include <ATen/core/TensorBase.h>

#include "dispatch/Types.h"
#include "native/cpu/Kernels.h"
#include "native/cpu/PackedGemm.h"

// ATen's product obeys the settings for matmul precision, and has no float32 result for 16-bit
// operands.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// The sides of what is packed at once, which bound the scratch.
constexpr ProductShape kPacked{1024, 512, 1024};

// A matrix of any dtype that T is the compute type of.
template <typename T>
class WideMatrix {
 public:
  WideMatrix(const at::TensorBase& matrices, int64_t item)
      : dtype_(matrices.scalar_type()),
        size_(matrices.element_size()),
        data_(static_cast<char*>(const_cast<void*>(matrices.const_data_ptr())) +
              item * matrices.stride(0) * size_),
        strides_{matrices.stride(1), matrices.stride(2)} {}

  WideMatrix from(int64_t row, int64_t column) const {
    WideMatrix rest = *this;
    rest.data_ = at(row, column);
    return rest;
  }

  Vec<T> operator()(int64_t row, int64_t column, int64_t count) const {
    return visit(row, column, [&]<typename scalar_t>(const scalar_t* source) {
      if constexpr (std::is_same_v<scalar_t, T>) {
        return load_strided(source, strides_.column, count);
      } else {
        if (strides_.column == 1 && count == kLanes<T>) {
          return load_widened(source);
        }
        std::array<scalar_t, kLanes<T>> lanes{};
        for (int64_t lane = 0; lane < count; ++lane) {
          lanes[lane] = source[lane * strides_.column];
        }
        return load_widened(lanes.data());
      }
    });
  }

  void store(int64_t row, int64_t column, int64_t count, const Vec<T>& values) const {
    visit(row, column, [&]<typename scalar_t>(scalar_t* target) {
      std::array<scalar_t, kLanes<T>> lanes;
      store_narrowed(count == kLanes<T> ? target : lanes.data(), values);
      std::copy_n(lanes.data(), count % kLanes<T>, target);
    });
  }

 private:
  char* at(int64_t row, int64_t column) const {
    return data_ + (row * strides_.row + column * strides_.column) * size_;
  }

  template <typename Body>
  auto visit(int64_t row, int64_t column, const Body& body) const {
    if constexpr (sizeof(T) == 4) {
      if (dtype_ == c10::kHalf) {
        return body(reinterpret_cast<c10::Half*>(at(row, column)));
      }
      if (dtype_ == c10::kBFloat16) {
        return body(reinterpret_cast<c10::BFloat16*>(at(row, column)));
      }
    }
    return body(reinterpret_cast<T*>(at(row, column)));
  }

  c10::ScalarType dtype_;
  int64_t size_;
  char* data_;
  MatrixStrides strides_;
};

// `partial` has room for the block, if its sums are longer than what is packed.
template <typename T>
void multiply_block(const ProductShape& shape, const WideMatrix<T>& out, const WideMatrix<T>& a,
                    const WideMatrix<T>& b, bool accumulates, T scale, T* partial) {
  const int64_t pitch = round_up(shape.n, kLanes<T>);
  for (int64_t first = 0; first < shape.k; first += kPacked.k) {
    const int64_t terms = std::min(kPacked.k, shape.k - first);
    const bool is_last = first + terms == shape.k;
    const auto finish = [=](int64_t i, int64_t j, int64_t count, const Vec<T>& sums) {
      const Vec<T> total = first == 0 ? sums : sums + Vec<T>::loadu(partial + i * pitch + j);
      if (is_last) {
        out.store(
            i, j, count,
            at::vec::fmadd(total, Vec<T>(scale), accumulates ? out(i, j, count) : Vec<T>(T(0))));
      } else {
        total.store(partial + i * pitch + j);
      }
    };
    Gemm<T>({shape.m, terms, shape.n}).run(a.from(0, first), b.from(first, 0), finish);
  }
}

}  // namespace

void gemm(const at::TensorBase& out, const at::TensorBase& a, const at::TensorBase& b,
          bool accumulates, const void* scales) {
  const ProductShape shape{out.size(1), a.size(2), out.size(2)};
  dispatch_opmath(at::toOpMathType(a.scalar_type()), [&]<typename T>() {
    const int64_t block =
        std::min(shape.m, kPacked.m) * round_up(std::min(shape.n, kPacked.n), kLanes<T>);
    const c10::DataPtr partial =
        c10::GetCPUAllocator()->allocate(shape.k > kPacked.k ? block * sizeof(T) : 0);
    for (int64_t item = 0; item < out.size(0); ++item) {
      for (int64_t i = 0; i < shape.m; i += kPacked.m) {
        for (int64_t j = 0; j < shape.n; j += kPacked.n) {
          multiply_block(
              {std::min(kPacked.m, shape.m - i), shape.k, std::min(kPacked.n, shape.n - j)},
              WideMatrix<T>(out, item).from(i, j), WideMatrix<T>(a, item).from(i, 0),
              WideMatrix<T>(b, item).from(0, j), accumulates,
              scales == nullptr ? T(1) : *static_cast<const T*>(scales),
              static_cast<T*>(partial.get()));
        }
      }
    }
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
