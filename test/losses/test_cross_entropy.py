"""cross_entropy and token_log_probs from Python, and the override of stock's cross-entropy."""

import itertools
import math
import unittest
from functools import partial

import aten_ops
import numpy as np
import torch
from overridden import OverridesCase, overridden_in
from support import NeedsCuda, peak_bytes
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.testing import assert_close

OURS = {"cross_entropy_loss"}


def with_gradient(function, x, *arguments, **options):
    x = x.detach().requires_grad_()
    loss = function(x, *arguments, **options)
    return loss, torch.autograd.grad(loss.sum(), x)[0]


class OnCpu(OverridesCase):
    def labels(self, *shape, classes=5):
        return torch.randint(classes, shape, device=self.device)

    def test_override_has_stocks_dtypes_and_errors_under_autocast_too(self):
        dtypes = [torch.bfloat16, torch.float16, torch.float32, torch.float64]
        x, weight = self.random(3, 5), self.random(5).abs()
        targets = [self.labels(3), *(x.softmax(1).to(dtype) for dtype in dtypes)]
        weights = [None, *(weight.to(dtype) for dtype in dtypes)]
        for dtype, target, w, smoothing, is_autocast in itertools.product(
            dtypes, targets, weights, (0, 0.1), (False, True)
        ):

            def loss(x, target=target, w=w, smoothing=smoothing, is_autocast=is_autocast):
                with torch.autocast(self.device, torch.bfloat16, is_autocast):
                    return functional.cross_entropy(x, target, w, label_smoothing=smoothing)

            names = {"dtype": dtype, "target": target.dtype, "weight": getattr(w, "dtype", None)}
            with self.subTest(**names, smoothing=smoothing, autocast=is_autocast):
                reached = self.assert_as_stock(partial(with_gradient, loss, x.to(dtype)), dtypes[0])
                usual = {dtype, torch.float32} if is_autocast and dtype.itemsize == 2 else {dtype}
                if {target.dtype, names["weight"]} <= {*usual, torch.long, None}:
                    self.assertEqual(reached, OURS)

    def test_override_runs_in_modules_and_under_inference_mode_and_transforms(self):
        x, target = self.random(2, 5, 3), self.labels(2, 3)
        criterion = torch.nn.CrossEntropyLoss(self.random(5).abs(), ignore_index=2)
        for call in (
            criterion,
            torch.inference_mode()(lambda x, target: criterion(x.clone(), target.clone())),
            torch.func.grad(criterion),
            torch.func.hessian(criterion),
        ):
            self.assertLessEqual(OURS, self.assert_as_stock(partial(call, x, target)))

    def test_other_calls_go_to_stock(self):
        x, target, loss = self.random(2, 5), self.labels(2), functional.cross_entropy
        calls = [
            lambda: loss(x, target.int()),
            lambda: loss(x, target.byte()),
            lambda: loss(x, target[:1]),
            lambda: loss(x[:0], target[:0]),
            lambda: loss(x[0, :1], target[:1]),
            lambda: loss(x, x, ignore_index=0),
            lambda: loss(x, target, x[0, :4]),
            lambda: loss(x, target, label_smoothing=2.0),
            lambda: loss(x, target, label_smoothing=-1.0),
            lambda: loss(x.long(), target),
            lambda: self.tensor(loss(x.to("meta"), target.to("meta"), reduction="none").shape),
        ]
        if self.device == "cpu":
            calls.append(lambda: loss(x, target + 5))
        for call, mode in itertools.product(calls, (False, True)):
            with self.subTest(line=call.__code__.co_firstlineno), torch.inference_mode(mode):
                self.assertFalse(OURS & self.assert_as_stock(call))
        trained = x[0].clone().requires_grad_()
        self.assertFalse(OURS & self.assert_as_stock(lambda: loss(x, target, trained)))

    def test_documented_differences_from_stock(self):
        loss, small = functional.cross_entropy, math.exp(-20)
        with aten_ops.overrides():
            zeros = torch.zeros(70000, 4, dtype=torch.float16, device=self.device)
            self.assertAlmostEqual(loss(zeros, self.labels(70000, classes=4)).item(), 1.386, 2)
            masked = loss(self.tensor([0, 0, -math.inf]), self.tensor([0.5, 0.5, 0]))
            self.assertAlmostEqual(masked.item(), math.log(2), 6)
            assert_close(
                with_gradient(loss, self.tensor([20.0, 0]), self.tensor(0)),
                (self.tensor(small), self.tensor([-small, small])),
                rtol=2e-5,
                atol=0,
            )
            padded = self.tensor([[0, 0], [math.nan, 0]])
            gradient = with_gradient(loss, padded, self.tensor([0, -100]))[1]
            self.assertEqual(gradient.tolist(), [[-0.5, 0.5], [0, 0]])

    def test_memory_is_the_gradient_and_a_few_numbers_a_row(self):
        logits = self.random(8, 33, 4096, dtype=torch.bfloat16)[:, :-1]
        tokens = self.labels(8, 33)[:, 1:]
        weight = self.random(4096).abs()

        def loss(x):
            with torch.autocast(self.device, torch.bfloat16):
                return aten_ops.cross_entropy(x.mT, tokens, weight, label_smoothing=0.1)

        for function in (loss, lambda x: sum(aten_ops.token_log_probs(x, tokens))):
            peak = peak_bytes(partial(with_gradient, function, logits))
            self.assertTrue(1 <= peak / logits.nbytes < 1.05, peak)

    def test_arguments_as_users_bring_them(self):
        x, target, soft = self.random(2, 3), [2, -100], [[0.25, 0.75, 0], [1, 0, 0]]
        same = partial(assert_close, rtol=0, atol=0)
        for form, number in ((list, np.float32), (np.array, torch.tensor)):
            for values in (target, soft):
                same(
                    aten_ops.cross_entropy(x, form(values), form([1, 2, 3]), softcap=number(2)),
                    aten_ops.cross_entropy(
                        x, self.tensor(values), self.tensor([1.0, 2, 3]), softcap=2
                    ),
                )
            same(
                aten_ops.token_log_probs(x, form(target), temperature=number(0.5)).log_probs,
                aten_ops.token_log_probs(x, self.tensor(target), temperature=0.5)[0],
            )
        learnt = torch.ones((), requires_grad=True)
        with self.assertRaisesRegex(TypeError, "temperature to be a constant"):
            aten_ops.token_log_probs(x, target, temperature=learnt)

    def test_ignored_row_of_nan_leaves_every_derivative_finite(self):
        x, weight = self.random(3, 5), self.random(5).abs()
        x[1] = math.nan
        loss = partial(aten_ops.cross_entropy, label_smoothing=0.1, z_loss=0.1)
        for transform in (torch.func.jacrev, torch.func.jacfwd, torch.func.hessian):
            results = transform(loss, (0, 2))(x, self.tensor([0, -100, 4]), weight)
            self.assertTrue(
                all(r.isfinite().all() for r in torch.utils._pytree.tree_leaves(results))
            )


class OnCuda(NeedsCuda, OnCpu):
    pass


class Loss(torch.nn.Module):
    def forward(self, x, target):
        return functional.cross_entropy(x, target, label_smoothing=0.1)


class Graphs(unittest.TestCase):
    def graphs(self):
        arguments = (torch.randn(2, 3, requires_grad=True), torch.tensor([0, 2]))
        graphs = []

        def keep(module, _inputs):
            graphs.append(module.code)
            return make_boxed_func(module)

        torch.compiler.reset()
        backend = aot_autograd(fw_compiler=keep)
        compiled = torch.compile(Loss(), backend=backend, fullgraph=True)
        compiled(*arguments).backward()
        with torch.inference_mode():
            compiled(torch.randn(2, 3), arguments[1])
        program = torch.export.export(Loss(), arguments)
        traces = [make_fx(Loss())(*arguments)]
        if hasattr(torch.jit, "trace"):
            traces.append(torch.jit.trace(Loss(), arguments))
        modules = [program.graph_module, program.run_decompositions().graph_module, *traces]
        return graphs + [module.code for module in modules]

    def test_override_changes_no_graph(self):
        # This class runs first, before any enable has installed the overrides.
        before = self.graphs()
        self.assertEqual(len(before), 6 + hasattr(torch.jit, "trace"))
        self.assertEqual(overridden_in(self.graphs)[0], before)
        self.assertEqual(self.graphs(), before)


class Module(unittest.TestCase):
    def test_stands_in_for_stocks(self):
        x, target = torch.randn(4, 3).double(), torch.tensor([0, 1, 2, 0])
        options = {"ignore_index": 1, "reduction": "sum", "label_smoothing": 0.2}
        stock = torch.nn.CrossEntropyLoss(torch.rand(3), **options).double()
        ours = aten_ops.CrossEntropyLoss(torch.ones(3), **options).double()
        ours.load_state_dict(stock.state_dict())
        assert_close(ours(x, target), stock(x, target))
        self.assertRaisesRegex(ValueError, "got 'max'", aten_ops.CrossEntropyLoss, reduction="max")

    def test_passes_on_what_stock_lacks_and_trains_a_weight_that_is_a_parameter(self):
        x, weight = torch.randn(2), torch.nn.Parameter(torch.ones(2))
        criterion = aten_ops.CrossEntropyLoss(weight, reduction="sum", z_loss=0.5, softcap=1)
        loss = criterion(x, 1)
        assert_close(loss, 0.5 * x.tanh().logsumexp(0) ** 2 - x.tanh().log_softmax(0)[1])
        loss.backward()
        (trained,) = criterion.parameters()
        assert_close(trained.grad, -x.tanh().log_softmax(0) * torch.tensor([0, 1]))
