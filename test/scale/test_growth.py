"""At ten times a usual size, time and peak memory grow no faster than the work."""

import unittest
from functools import partial

import torch
from support import NeedsCuda, differentiated, peak_bytes

from benchmarks import timing

# Times are noisy, and the larger size can fall out of a cache.
TIME_ALLOWANCE = 1.5
MEMORY_ALLOWANCE = 1.1

CHAIN = ({"b": 32, "t": 256, "s": 32}, "bts ss", "btss")
PRODUCT = ({"b": 4, "m": 256, "k": 256, "n": 256}, "bmk bkn", "bmkn")
ROWS = ({"r": 512, "c": 4096}, "rc", "rc")
# The usual sizes, the shapes of the tensors, and the sizes whose product is the work.
OPERATORS = {
    "softmax": ROWS,
    "log_softmax": ROWS,
    "logsumexp": ROWS,
    "multi_margin_loss": ROWS,
    "linear_combination": ({"m": 5, "n": 5, "p": 2**19}, "np mn", "mnp"),
    "log_matmul": PRODUCT,
    "max_matmul": PRODUCT,
    "matrix_exp": ({"b": 256, "n": 16}, "bnn", "bnnn"),
    "chain_log_partition": CHAIN,
    "chain_marginals": CHAIN,
    "chain_viterbi": CHAIN,
}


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
        others = []
        if name == "matrix_exp":
            tensors[0] /= sizes["n"] ** 0.5
        elif name == "multi_margin_loss":
            others = [torch.randint(sizes["c"], [sizes["r"]], device=self.device)]
        elif shapes == "rc":
            others = [1]
        call = differentiated(name, *tensors, *others)
        copy = partial(torch._foreach_mul, [x.detach() for x in tensors], 2)
        return self.clock(call), peak_bytes(call), self.clock(copy)

    def test_each_size_of_each_operator(self):
        for name, (sizes, shapes, work) in OPERATORS.items():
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
