#pragma once

#include <ATen/native/DispatchStub.h>

// Binds a CPU kernel to its stub. A file that uses this is compiled once per instruction set, like
// the kernels that it binds.
#ifdef HAVE_AVX512_CPU_DEFINITION
// Plain REGISTER_DISPATCH would bind a null AVX-512 kernel.
#define ATEN_OPS_REGISTER_CPU_DISPATCH ALSO_REGISTER_AVX512_DISPATCH
#else
// The one build serves each instruction set that libtorch tells apart, such as SVE.
#define ATEN_OPS_REGISTER_CPU_DISPATCH REGISTER_ALL_CPU_DISPATCH
#endif
