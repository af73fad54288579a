#pragma once

#include <cstdint>

// Asynchronous copies from global to shared memory. The toolkit's primitives cannot send 16 bytes
// through L1, nor take a target that is a shared address already.
namespace aten_ops::native::cuda {

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

enum class L1 : uint8_t { Bypass, Keep };

// Copies 4, 8 or 16 bytes, aligned to their size. Only 16 can bypass L1.
template <L1 Cache = L1::Bypass, typename T>
__device__ void copy_async(uint32_t target, const T* source) {
  if constexpr (Cache == L1::Bypass && sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(target), "l"(source),
                 "n"(sizeof(T))
                 : "memory");
  }
}

// Makes a group of the copies that this thread has started since the last group.
__device__ inline void commit_copies() {
  asm volatile("cp.async.commit_group;");
}

// Afterwards, a thread sees its own copies, but for its latest `Pending` groups.
template <int Pending>
__device__ void wait_for_groups() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Afterwards, a thread sees all of its own copies.
__device__ inline void wait_for_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

}  // namespace aten_ops::native::cuda
