#include "aten_ops/build_info.h"

namespace aten_ops {

bool built_with_cuda() {
#ifdef ATEN_OPS_WITH_CUDA
  return true;
#else
  return false;
#endif
}

}  // namespace aten_ops
