"""PyTorch's own derivative checks, on each device."""

import torch
from support import Case, NeedsCuda, as_complex
from tables import FUNCTIONS

ops = torch.ops.aten_ops


class OnCpu(Case):
    def setUp(self):
        super().setUp()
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

    def test_autocast_widens_and_the_gradient_comes_back_narrow(self):
        x = self.x.detach().bfloat16().requires_grad_()
        for name, (ours, stock) in FUNCTIONS.items():
            if "linear_combination" in name or "complex" in name:
                continue  # it keeps its dtype, or has none of 16 bits
            if ("matmul" in name and "constant" not in name) or name.startswith("linear_"):
                continue  # both operands come from x, so its gradient rounds more than once
            with torch.autocast(self.device, dtype=torch.bfloat16):
                y = ours(x)
            with self.subTest(name):
                torch.testing.assert_close(y, stock(x.float()))
                gradients = [torch.autograd.grad(z.sin().sum(), x) for z in (y, stock(x.float()))]
                torch.testing.assert_close(*gradients)


class OnCuda(NeedsCuda, OnCpu):
    pass
