#include <ATen/ops/zeros.h>
#include <aten_ops/aten_ops.h>

#if defined(IS_OUTSIDE_THE_TREE) && (__has_include("native/core/Rows.h") || \
                                     __has_include("dispatch/Stub.h"))
#error "A consumer must see nothing but aten_ops/"
#endif

int main() {
  return aten_ops::softmax(at::zeros({4}), 0)[0].item<float>() == 0.25F ? 0 : 1;
}
