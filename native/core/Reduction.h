#pragma once

#include <c10/util/Exception.h>

#include <string_view>

namespace aten_ops::native {

inline void check_reduction(const char* op, std::string_view reduction) {
  TORCH_CHECK(reduction == "none" || reduction == "sum" || reduction == "mean", op,
              R"(: expected reduction to be "none", "sum" or "mean", but got ")", reduction, '"');
}

}  // namespace aten_ops::native
