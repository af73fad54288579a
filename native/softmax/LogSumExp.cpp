#include "native/softmax/LogSumExp.h"

#include <ATen/ops/empty.h>
#include <c10/core/DefaultDtype.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "dispatch/SoftmaxStubs.h"
#include "native/core/Checks.h"
#include "native/core/Rows.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_logsumexp_stub);
DEFINE_DISPATCH(aten_ops_logsumexp_backward_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

constexpr const char* kOp = "aten_ops::logsumexp";
constexpr const char* kBackwardOp = "aten_ops::_logsumexp_backward";

int64_t row_dim(c10::IntArrayRef dims) {
  return dims.empty() ? 0 : dims.front();
}

// A view with the reduced dimensions side by side, from row_dim on.
at::Tensor gather_dims(const at::Tensor& tensor, c10::IntArrayRef dims) {
  if (dims.size() <= 1) {
    return tensor;
  }
  std::vector<int64_t> places(dims.size());
  std::iota(places.begin(), places.end(), row_dim(dims));
  return tensor.movedim(dims, places);
}

// The gathered dimensions as one. That takes a copy unless they have a common stride.
at::Tensor merge_dims(const at::Tensor& gathered, c10::IntArrayRef dims) {
  return dims.size() <= 1 ? gathered
                          : gathered.flatten(row_dim(dims), row_dim(dims) + std::ssize(dims) - 1);
}

}  // namespace

c10::DimVector reduced_dims(const char* op, const at::Tensor& self, at::OptionalIntArrayRef dim) {
  c10::DimVector dims;
  if (!dim) {
    dims.resize(self.dim());
    std::iota(dims.begin(), dims.end(), 0);
    return dims;
  }
  TORCH_CHECK(!dim->empty(), op,
              ": expected dim to name a dimension, or to be None for all, but got an empty list");
  for (const int64_t entry : *dim) {
    dims.push_back(check_dim(op, entry, self));
  }
  std::ranges::sort(dims);
  TORCH_CHECK(std::ranges::adjacent_find(dims) == dims.end(), op,
              ": expected dim to name each dimension once, but got ", *dim);
  if (self.dim() == 0) {
    dims.clear();
  }
  return dims;
}

c10::SymDimVector reduced_shape(const at::Tensor& self, c10::IntArrayRef dims, bool keepdim) {
  c10::SymDimVector shape;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (!std::ranges::binary_search(dims, dim)) {
      shape.push_back(self.sym_size(dim));
    } else if (keepdim) {
      shape.push_back(1);
    }
  }
  return shape;
}

at::Tensor logsumexp_meta(const at::Tensor& self, at::OptionalIntArrayRef dim, bool keepdim) {
  // As in stock, integers give the default floating dtype.
  const at::ScalarType result_type = c10::isIntegralType(self.scalar_type(), /*includeBool=*/true)
                                         ? c10::get_default_dtype_as_scalartype()
                                         : self.scalar_type();
  check_floating(kOp, "self", result_type);
  return at::empty_symint(reduced_shape(self, reduced_dims(kOp, self, dim), keepdim),
                          self.options().dtype(result_type));
}

at::Tensor logsumexp(const at::Tensor& self, at::OptionalIntArrayRef dim, bool keepdim) {
  at::Tensor result = logsumexp_meta(self, dim, keepdim);
  if (self.numel() == 0) {
    return result.fill_(-std::numeric_limits<double>::infinity());
  }
  const c10::DimVector dims = reduced_dims(kOp, self, dim);
  const at::Tensor input = merge_dims(gather_dims(self.to(result.scalar_type()), dims), dims);
  for_each_rows({per_row(result), per_element(input)}, row_dim(dims), [](const Rows& rows) {
    at::native::aten_ops_logsumexp_stub(rows.device.type(), rows);
  });
  return result;
}

at::Tensor logsumexp_backward_meta(const at::Tensor& grad, const at::Tensor& self,
                                   at::OptionalIntArrayRef dim) {
  check_floating(kBackwardOp, "self", self.scalar_type());
  check_same_dtype_and_device(kBackwardOp, {"grad", &grad}, {"self", &self});
  check_shape(kBackwardOp, {"grad", &grad},
              reduced_shape(self, reduced_dims(kBackwardOp, self, dim), /*keepdim=*/true));
  return at::empty_symint(self.sym_sizes(), self.options());
}

at::Tensor logsumexp_backward(const at::Tensor& grad, const at::Tensor& self,
                              at::OptionalIntArrayRef dim) {
  at::Tensor result = logsumexp_backward_meta(grad, self, dim);
  if (result.numel() == 0) {
    return result;
  }
  const c10::DimVector dims = reduced_dims(kBackwardOp, self, dim);
  const at::Tensor target = gather_dims(result, dims);
  const at::Tensor written =
      target.is_contiguous() ? target : at::empty(target.sizes(), target.options());
  for_each_rows({per_element(merge_dims(written, dims)),
                 per_element(merge_dims(gather_dims(self, dims), dims)), per_row(grad)},
                row_dim(dims), [](const Rows& rows) {
                  at::native::aten_ops_logsumexp_backward_stub(rows.device.type(), rows);
                });
  if (!written.is_same(target)) {
    target.copy_(written);
  }
  return result;
}

}  // namespace aten_ops::native
