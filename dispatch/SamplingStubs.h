#pragma once

#include <optional>

#include "dispatch/Stub.h"

namespace at {
struct Generator;
}

namespace aten_ops::native {

namespace sampling {
struct Call;
}

// Operand 0 is the call's result, and operand 1 the logits. A draw without seeds takes them from
// `generator`, or else from the device's.
using SamplingKernel = void(const Rows& rows, const sampling::Call& call,
                            const std::optional<at::Generator>& generator);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::SamplingKernel*, aten_ops_sampling_stub)

}  // namespace at::native
