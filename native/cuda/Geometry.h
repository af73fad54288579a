#pragma once

// Sizes that hold on every supported GPU. Host plans and device code share them.
namespace aten_ops::native::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxThreads = 1024;
inline constexpr int kPortableClusterBlocks = 8;
inline constexpr int kMaxClusterBlocks = 16;
// The widest load or store.
inline constexpr int kPackBytes = 16;
// The GEMM on warpgroups counts rows and columns in 32 bits.
inline constexpr int kMaxWarpgroupSide = 0x7ffff000;

}  // namespace aten_ops::native::cuda
