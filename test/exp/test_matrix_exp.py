"""matrix_exp against mpmath."""

import itertools
import math

import aten_ops
import torch
from support import Case, NeedsCuda
from torch.testing import assert_close

from benchmarks.exp_errors import HARD, condition, epsilons, exact


class OnCpu(Case):
    def assert_within_bound(self, a):
        """Alone, and as a block of a matrix that takes the large path."""
        expected, side = exact(a), len(a)
        bound = max(30, 5 * condition(a))
        for copies in (1, 64 // side + 1):
            result = aten_ops.matrix_exp(torch.block_diag(*[a] * copies).to(self.device))
            self.assertLessEqual(epsilons(result[-side:, -side:], expected), bound, copies)

    def test_hard_matrices(self):
        for (name, a), dtype in itertools.product(HARD.items(), [torch.float32, torch.float64]):
            with self.subTest(name, dtype=dtype):
                self.assert_within_bound(a.to(dtype))
                self.assert_within_bound(a.T.to(dtype))

    def test_gradients_at_hard_matrices(self):
        torch.manual_seed(0)
        for name, matrix in HARD.items():
            a, side = matrix.float(), len(matrix)
            grad = torch.randn_like(a)
            blocks = torch.block_diag(a.T, a.T)
            blocks[:side, side:] = grad
            _, pull_back = torch.func.vjp(aten_ops.matrix_exp, a.to(self.device))
            error = epsilons(pull_back(grad.to(self.device))[0], exact(blocks)[:side, side:])
            # A triangular matrix needs no allowance for its condition.
            bound = 100 if a.equal(a.triu()) else max(100, 5 * condition(a))
            with self.subTest(name):
                self.assertLessEqual(error, bound)

    def test_norms_from_tiny_to_large(self):
        torch.manual_seed(0)
        dtypes = [torch.float32, torch.float64, torch.complex64, torch.complex128]
        for dtype, exponent in itertools.product(dtypes, [-10, -6, -3, -1, 0, 0.5, 1, 1.5, 2, 3]):
            a = torch.randn(5, 5, dtype=torch.promote_types(dtype, torch.float64))
            # Each is scaled to the norm. The last two keep the result in range at any.
            stable = a - torch.linalg.eigvals(a).real.max() * torch.eye(5)
            kinds = {"general": a, "triangular": a.triu(), "skew": a - a.mH, "stable": stable}
            for name, matrix in list(kinds.items())[2 if exponent > 1.5 else 0 :]:
                with self.subTest(name, dtype=dtype, exponent=exponent):
                    scale = 10**exponent / torch.linalg.matrix_norm(matrix, 1)
                    self.assert_within_bound((matrix * scale).to(dtype))

    def test_documented_differences_from_stock(self):
        with aten_ops.overrides():
            identities = torch.eye(2, device=self.device).expand(3, 2, 2)
            assert_close((identities.half() * 0).matrix_exp(), identities.half())
            for rows, expected in [
                ([[0, -0.5], [0.5, 0]], [math.cos(0.5)] * 2),
                ([[1, 1e8], [0, -1]], [math.e, 1 / math.e]),
                ([[-1e8, 0], [0, 1]], [0, math.e]),
            ]:
                diagonal = self.tensor(rows).matrix_exp().diagonal()
                assert_close(diagonal, self.tensor(expected), rtol=1e-6, atol=0)
            self.assertEqual(
                self.tensor([[200.0, 0], [0, 1]]).matrix_exp()[0].tolist(), [math.inf, 0]
            )
            permuted = self.random(2, 3, 2, 2).transpose(0, 1)
            assert_close(permuted.matrix_exp(), permuted.contiguous().matrix_exp())


class OnCuda(NeedsCuda, OnCpu):
    def test_large_matrices_compile_with_cuda_graphs_around_them(self):
        def function(a):
            return aten_ops.matrix_exp(a.sin() / 8).cos().sum()

        compiled = torch.compile(function, mode="reduce-overhead", fullgraph=True)
        # The compiler warms up, then records, and then replays.
        for _ in range(3):
            a = self.random(2, 65, 65).requires_grad_()
            expected, result = function(a), compiled(a)
            assert_close(torch.autograd.grad(result, a), torch.autograd.grad(expected, a))

    def test_only_large_matrices_wait_and_only_once(self):
        for side, waits in [(64, 0), (65, 1)]:
            a = torch.randn(3, side, side, device=self.device)
            a[0].triu_().mul_(0.01)
            with torch.profiler.profile() as profile:
                aten_ops.matrix_exp(a)
            names = [event.name for event in profile.events()]
            self.assertEqual(names.count("cudaStreamSynchronize"), waits)
