"""Higher derivatives and batched gradients of the matrix products."""

import functools
import itertools

import aten_ops
import torch
from products.table import terms
from support import Case, NeedsCuda, peak_bytes
from torch import func
from torch.testing import assert_close

ops = torch.ops.aten_ops


class OnCpu(Case):
    def test_impossible_product_has_zero_derivatives_of_each_order(self):
        x = torch.full((3,), -torch.inf, device=self.device, requires_grad=True)
        for f in (lambda x: ops.log_matmul(x, x), lambda x: ops.max_matmul(x, x)[0]):
            _, tangent = torch.func.jvp(f, (x,), (torch.ones_like(x),))
            derivatives = [tangent, torch.func.grad(f)(x), torch.func.hessian(f)(x)]
            self.assertEqual([d.abs().sum().item() for d in derivatives], [0] * 3)

    def test_higher_orders_of_log_matmul_are_exact_at_any_spread(self):
        def derivatives(f, a, b, dtype):
            a, b = (x.to(dtype).requires_grad_() for x in (a, b))
            first = torch.autograd.grad((f(a, b) * g).sum(), (a, b), create_graph=True)
            second = torch.autograd.grad((first[0] * u).sum() + (first[1] * v).sum(), (a, b))
            return [
                x.double()
                for x in (*second, torch.func.jvp(f, (a, b), (u.to(dtype), v.to(dtype)))[1])
            ]

        # Enough terms for several chunks.
        m = 100 if self.device == "cpu" else 300
        g, u, v = (torch.randn(s, device=self.device) for s in [(2, m, m), (2, m, m), (m, m)])
        for spread in (1, 30):
            a, b = torch.randn_like(u) * spread, torch.randn_like(v) * spread
            ours = derivatives(ops.log_matmul, a, b, torch.float32)
            exact = derivatives(lambda a, b: terms(a, b).logsumexp(-2), a, b, torch.float64)
            for actual, expected in zip(ours, exact, strict=True):
                torch.testing.assert_close(
                    actual, expected, rtol=0, atol=1e-4 * expected.abs().max().item()
                )

    def test_products_need_memory_only_for_their_operands(self):
        size = 512 if self.device == "cpu" else 2048
        shared = torch.randn(size, size, device=self.device, requires_grad=True)
        batch = torch.randn(size // 4, 2, size, device=self.device, requires_grad=True)

        def twice_differentiate(f, a, b):
            first = torch.autograd.grad(f(a, b).square().sum(), (a, b), create_graph=True)
            torch.autograd.grad(sum(x.square().sum() for x in first), (a, b))

        for f in (ops.log_matmul, lambda a, b: ops.max_matmul(a, b)[0]):
            for a, b in [(batch, shared), (shared, batch.mT)]:
                # Expanding the shared operand would take size / 4 times its memory.
                peak = peak_bytes(functools.partial(twice_differentiate, f, a, b))
                self.assertTrue(shared.nbytes < peak < 32 * shared.nbytes, peak / shared.nbytes)

    def test_batched_gradients_of_larger_products_at_any_spread(self):
        for size, spread in itertools.product(
            [(1, 90, 200), (40, 50, 60), (130, 140, 150)], [1, 40]
        ):
            a, b = (torch.randn(s, device=self.device) * spread for s in (size[:2], size[1:]))
            out, pull_back = func.vjp(aten_ops.log_matmul, a, b)
            grads = torch.randn(64, *out.shape, device=self.device)
            last = [x[-1] for x in func.vmap(pull_back)(grads)]
            assert_close(last, list(pull_back(grads[-1])), rtol=1e-3, atol=1e-3)


class OnCuda(NeedsCuda, OnCpu):
    pass
