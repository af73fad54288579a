"""PyTorch's own derivative checks, on each device."""

import functools
import unittest

import torch
from support import NeedsCuda, combination, margin_loss, peak_bytes

ops = torch.ops.aten_ops


def terms(a, b):
    return a.unsqueeze(-1) + b.unsqueeze(-3)


def products(name, split):
    """Both products, of operands that `split` makes of one tensor."""
    return {
        f"log_matmul of {name}": (
            lambda x: ops.log_matmul(*split(x)),
            lambda x: terms(*split(x)).logsumexp(-2),
        ),
        f"max_matmul of {name}": (
            lambda x: ops.max_matmul(*split(x))[0],
            lambda x: terms(*split(x)).max(-2)[0],
        ),
    }


def margin_losses(p, reduction, is_weighted):
    def arguments(x):
        target = torch.tensor([2, 0, 2], device=x.device)
        return x.view(4, 3)[:3], target, p, 0.7, x.view(4, 3)[3] if is_weighted else None, reduction

    name = f"multi_margin_loss, p {p}, {reduction}, weighted {is_weighted}"
    return {
        name: (lambda x: ops.multi_margin_loss(*arguments(x)), lambda x: margin_loss(*arguments(x)))
    }


def combinations(name, split):
    def finish(y):
        return torch.view_as_real(y) if y.is_complex() else y

    return {
        f"linear_combination of {name}": (
            lambda x: finish(ops.linear_combination(*split(x))),
            lambda x: finish(combination(*split(x))),
        )
    }


def as_complex(x):
    return torch.complex(x[..., 0], x[..., 1])


# Ours, and the same in stock operators.
FUNCTIONS = {
    "softmax": (lambda x: ops.softmax(x, 1), lambda x: x.softmax(1)),
    "softmax of all": (lambda x: ops.softmax(x, None), lambda x: x.flatten().softmax(0).view_as(x)),
    "log_softmax": (lambda x: ops.log_softmax(x, -1), lambda x: x.log_softmax(-1)),
    "logsumexp": (lambda x: ops.logsumexp(x, 1, True), lambda x: x.logsumexp(1, True)),
    "logsumexp of two": (lambda x: ops.logsumexp(x, [2, 0]), lambda x: x.logsumexp([2, 0])),
    "logsumexp of all": (lambda x: ops.logsumexp(x, None), lambda x: x.logsumexp([0, 1, 2])),
    **margin_losses(1, "mean", is_weighted=False),
    **margin_losses(1, "none", is_weighted=True),
    **margin_losses(2, "none", is_weighted=False),
    **margin_losses(2, "sum", is_weighted=True),
    **margin_losses(2, "mean", is_weighted=True),
    **combinations("reals", lambda x: (x, x[1].cos())),
    **combinations("complex numbers", lambda x: (as_complex(x), as_complex(x.cos()).T)),
    **combinations("complex by real", lambda x: (as_complex(x), x[1].cos())),
    "matrix_exp": (
        lambda x: ops.matrix_exp(x.view(3, 2, 2)),
        lambda x: x.view(3, 2, 2).matrix_exp(),
    ),
    "matrix_exp of complex numbers": (
        lambda x: torch.view_as_real(ops.matrix_exp(as_complex(x[:, 1:]))),
        lambda x: torch.view_as_real(as_complex(x[:, 1:]).matrix_exp()),
    ),
    **products("matrices", lambda x: (x, x.mT.flip(0) * 2)),
    **products("shared operands", lambda x: (x.unsqueeze(1), x.mT * 2)),
    **products("a constant", lambda x: (x, torch.eye(2, dtype=x.dtype, device=x.device))),
    "log_matmul of vectors": (
        lambda x: ops.log_matmul(x[0, :, 0], ops.log_matmul(x, x[1, 1]).T),
        lambda x: (x[0, :, 0] + (x + x[1, 1]).logsumexp(-1)).logsumexp(-1),
    ),
    "max_matmul of vectors": (
        lambda x: ops.max_matmul(x[0, :, 0], ops.max_matmul(x, x[1, 1])[0].T)[0],
        lambda x: (x[0, :, 0] + (x + x[1, 1]).amax(-1)).amax(-1),
    ),
}


class OnCpu(unittest.TestCase):
    device = "cpu"

    def setUp(self):
        torch.manual_seed(0)
        self.x = torch.randn(2, 3, 2, dtype=torch.float64, device=self.device, requires_grad=True)

    def test_gradcheck_in_both_modes_to_second_order(self):
        for name, (ours, _) in FUNCTIONS.items():
            with self.subTest(name):
                self.assertTrue(torch.autograd.gradcheck(ours, self.x, check_forward_ad=True))
                self.assertTrue(torch.autograd.gradgradcheck(ours, self.x, check_fwd_over_rev=True))

    def test_function_transforms_agree_with_stock(self):
        func = torch.func
        transforms = [func.grad, func.hessian, lambda f: func.jacrev(func.jacfwd(func.grad(f)))]
        for name, pair in FUNCTIONS.items():
            for transform in transforms:
                with self.subTest(name):
                    ours, stock = (transform(lambda x, f=f: f(x).sin().sum())(self.x) for f in pair)
                    torch.testing.assert_close(ours, stock)

    def test_backward_traces_through_a_change_of_dtype(self):
        x = self.x.detach().bfloat16().requires_grad_()
        matrix = self.x[0].detach().clone().requires_grad_()
        for op, arguments in [
            (ops.softmax, (x, 1, torch.float32)),
            (ops.linear_combination, (as_complex(self.x).detach().requires_grad_(), matrix)),
            (ops.log_matmul, (x, x[0, 0].detach())),
            (ops.max_matmul, (x[0, :, 0].detach(), x)),
        ]:
            with self.subTest(op=op):
                self.assertEqual(set(torch.library.opcheck(op, arguments).values()), {"SUCCESS"})

    def test_derivatives_follow_a_change_of_dtype(self):
        for name in ("softmax", "log_softmax"):
            for source, dtype in [
                (torch.float32, torch.float64),
                (torch.float64, torch.float32),
                (torch.bfloat16, torch.float32),
            ]:
                x, v = self.x.detach().to(source), torch.randn_like(self.x).to(source)
                results = []
                for op in (getattr(ops, name), getattr(torch, name)):

                    def f(x, op=op, dtype=dtype):
                        return op(x, 1, dtype)

                    gradient = torch.func.grad(lambda x, f=f: f(x).sin().sum())
                    results.append(
                        [torch.func.jvp(f, (x,), (v,)), torch.func.jvp(gradient, (x,), (v,))]
                    )
                with self.subTest(name, source=source):
                    tolerance = 2e-2 if source == torch.bfloat16 else 1e-5
                    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)

    def test_impossible_row_has_zero_derivatives_of_each_order(self):
        x = torch.full((3,), -torch.inf, device=self.device, requires_grad=True)
        (first,) = torch.autograd.grad(ops.logsumexp(x, 0), x, create_graph=True)
        (second,) = torch.autograd.grad(first[0], x)
        _, tangent = torch.func.jvp(lambda x: ops.logsumexp(x, 0), (x,), (torch.ones_like(x),))
        self.assertEqual([*first.tolist(), *second.tolist(), tangent.item()], [0] * 7)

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

    def test_autocast_widens_and_the_gradient_comes_back_narrow(self):
        x = self.x.detach().bfloat16().requires_grad_()
        for name, (ours, stock) in FUNCTIONS.items():
            if "linear_combination" in name or "complex" in name:
                continue  # it keeps its dtype, or has none of 16 bits
            if "matmul" in name and "constant" not in name:
                continue  # both operands come from x, so its gradient rounds more than once
            with torch.autocast(self.device, dtype=torch.bfloat16):
                y = ours(x)
            with self.subTest(name):
                torch.testing.assert_close(y, stock(x.float()))
                gradients = [torch.autograd.grad(z.sin().sum(), x) for z in (y, stock(x.float()))]
                torch.testing.assert_close(*gradients)


class OnCuda(NeedsCuda, OnCpu):
    pass
