"""At ten times a usual size, time and peak memory grow no faster than the work."""

import unittest
from functools import partial

import torch
from support import NeedsCuda, differentiated, peak_bytes
from tables import GROWTH

from benchmarks import timing

# Times are noisy, and the larger size can fall out of a cache.
TIME_ALLOWANCE = 1.5
MEMORY_ALLOWANCE = 1.1


class GrowthOnCpu(unittest.TestCase):
    device = "cpu"
    batch_factor = 1

    def clock(self, call):
        return min(timing.on_cpu(call) for _ in range(3))

    def costs(self, name, sizes, shapes):
        """Time and peak memory of forward and backward, and the time to copy the inputs."""
        tensors = [
            torch.randn([sizes[letter] for letter in shape], device=self.device)
            for shape in shapes.split()
        ]
        entry, operator = GROWTH[name], name.split()[0]
        call = differentiated(operator, *entry.arguments(*tensors), **entry.options)
        copy = partial(torch._foreach_mul, [x.detach() for x in tensors], 2)
        return self.clock(call), peak_bytes(call), self.clock(copy)

    def test_each_size_of_each_operator(self):
        for name, entry in GROWTH.items():
            sizes, shapes, work = entry.sizes, entry.shapes, entry.work
            sizes = {k: n * self.batch_factor if k in "brp" else n for k, n in sizes.items()}
            usual = self.costs(name, sizes, shapes)
            for letter, size in sizes.items():
                with self.subTest(name, size=letter):
                    larger = self.costs(name, sizes | {letter: 10 * size}, shapes)
                    time, memory, copy = (b / a for a, b in zip(usual, larger, strict=True))
                    growth = 10 ** work.count(letter)
                    print(
                        f"{self.device} {name}, 10 times {letter}: work {growth}×,"
                        f" time {time:.1f}×, memory {memory:.1f}×, a copy's time {copy:.1f}×"
                    )
                    self.assertLess(memory, MEMORY_ALLOWANCE * growth)
                    self.assertLess(time, TIME_ALLOWANCE * max(growth, copy))


class GrowthOnCuda(NeedsCuda, GrowthOnCpu):
    batch_factor = 16

    def clock(self, call):
        return timing.wall(call)
