"""defer_logits changes no result, whatever is done with the logits."""

import copy
import io
import pickle

import aten_ops
import torch
from support import Case, NeedsCuda, peak_bytes
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

CLASSES = 11


def flat(z, y, **options):
    return functional.cross_entropy(z.reshape(-1, CLASSES), y.reshape(-1), **options)


def ramp(z):
    return torch.linspace(0.5, 2, CLASSES, dtype=z.dtype, device=z.device)


class Doubled(torch.autograd.Function):
    """Its backward is not its forward's derivative, so a loss that went around it would show."""

    @staticmethod
    def forward(_, z):
        return z.clone()

    @staticmethod
    def backward(_, grad):
        return 2 * grad


def overwritten_after_a_copy(z, y):
    copied, view = z * 2, z[:, :2]
    z[..., 3] = -5.0
    return flat(copied, y) + flat(z, y) + view.sum()


def with_a_hook(z, y):
    z.register_hook(lambda grad: grad * 3)
    return flat(z, y)


def without_gradient_on_the_way(z, y):
    with torch.no_grad():
        constant = z * 2
    return flat(constant, y) * flat(z, y)


# Of logits (2, 5, CLASSES) and labels (2, 5).
FUSED = [
    flat,
    lambda z, y: flat(z[..., :-1, :].contiguous(), y[:, 1:]),
    lambda z, y: flat(z.to(z.device).clone()[..., :], y, reduction="none").square().sum(),
    lambda z, y: functional.cross_entropy(z.transpose(1, 2), y, label_smoothing=0.1),
    lambda z, y: nn.CrossEntropyLoss(ramp(z), ignore_index=2)(z.permute(1, 2, 0), y.T),
    lambda z, y: functional.cross_entropy(z[1, -1], y[1, -1]),
    lambda z, y: functional.cross_entropy(z[None, :1].squeeze()[::2], y[0, ::2]),
    lambda z, y: flat(0.25 * z / 3, y),
    lambda z, y: flat(torch.tanh(z / 2) * 2, y),
    lambda z, y: flat((z * 3 + ramp(z)[None]).tanh() * 5 / 0.7, y),
    lambda z, y: aten_ops.cross_entropy(z.flatten(0, 1), y.flatten(), z_loss=0.1, softcap=2.0),
    lambda z, y: sum(aten_ops.token_log_probs(z * 2, y, temperature=0.7)).sum(),
]

# With the call that needs the logits.
FORCED = [
    ("argmax", lambda z, y: flat(z, z.argmax(-1))),
    ("log_softmax", lambda z, y: functional.nll_loss(z.log_softmax(-1).flatten(0, 1), y.flatten())),
    ("cross_entropy", lambda z, y: functional.cross_entropy(z[0], ramp(z).expand(5, -1))),
    (
        "cross_entropy",
        lambda z, y: functional.cross_entropy(z, y[:, :1].clamp(0, 4).expand(2, CLASSES)),
    ),
    ("cross_entropy", lambda z, y: flat(Doubled.apply(z), y)),
    ("cross_entropy", with_a_hook),
    ("cross_entropy", without_gradient_on_the_way),
    ("mul", lambda z, y: flat(z * -1, y)),
    ("mul", lambda z, y: flat(z * ramp(z), y)),
    ("add", lambda z, y: flat(z + z, y)),
    ("add", lambda z, y: flat(z.tanh() + ramp(z), y)),
    ("tanh", lambda z, y: flat(z.tanh().tanh(), y)),
    ("div_", lambda z, y: flat(z.div_(2), y)),
    ("transpose_", lambda z, y: flat(z.transpose_(0, 1), y)),
    ("__getitem__", lambda z, y: functional.cross_entropy(z[0, :, :-1], y[0].clamp(max=5))),
    ("__setitem__", overwritten_after_a_copy),
    ("view", lambda z, y: z.view(-1).square().sum()),
    ("cat", lambda z, y: torch.cat([z, z]).sin().sum()),
    ("tolist", lambda z, y: flat(z, y) * 0 + z.tolist()[0][0][0] * z.sum()),
    ("detach", lambda z, y: flat(z, y) * z.detach().cpu().numpy().max().item()),
    ("data", lambda z, y: flat(z, y) * z.data.max()),
]


class OnCpu(Case):
    def setUp(self):
        super().setUp()
        self.head = nn.Linear(8, CLASSES, device=self.device, dtype=torch.float64)
        self.x = self.random(2, 5, 8, dtype=torch.float64).requires_grad_()
        self.labels = torch.randint(CLASSES, (2, 5), device=self.device)

    def results(self, loss, call=None):
        value = loss((self.head if call is None else call)(self.x), self.labels)
        return value, torch.autograd.grad(value, (self.x, *self.head.parameters()))

    def compare(self, loss, call=None, **tolerances):
        expected = self.results(loss, call)
        with aten_ops.defer_logits(self.head) as handle:
            assert_close(self.results(loss, call), expected, **tolerances)
        return handle

    def test_what_it_follows_is_fused(self):
        for loss in FUSED:
            with self.subTest(line=loss.__code__.co_firstlineno):
                handle = self.compare(loss)
                self.assertEqual((handle.fused, handle.computed), (1, 0), handle)

    def test_anything_else_computes_the_logits_once_and_is_named(self):
        for name, loss in FORCED:
            with self.subTest(line=loss.__code__.co_firstlineno):
                self.assertEqual(self.compare(loss).forced_by, {name: 1})

    def test_added_bias_gets_its_gradient(self):
        bias = self.random(CLASSES, dtype=torch.float64).requires_grad_()
        expected = torch.autograd.grad(flat(self.head(self.x) * 2 + bias, self.labels), bias)
        with aten_ops.defer_logits(self.head) as handle:
            assert_close(
                torch.autograd.grad(flat(self.head(self.x) * 2 + bias, self.labels), bias), expected
            )
        self.assertEqual(handle.fused, 1)

    def test_the_logits_are_never_held(self):
        head, x = nn.Linear(8, 60000, device=self.device).half(), self.random(2000, 8).half()
        aten_ops.defer_logits(head)
        target = torch.zeros(2000, dtype=torch.int64, device=self.device)
        peak = peak_bytes(lambda: functional.cross_entropy(head(x).float(), target).backward())
        self.assertLess(peak, 2000 * 60000 * 1.2)

    def test_autocast_and_dtypes(self):
        self.head.float()
        self.x = self.x.detach().float().requires_grad_()

        def cast(x):
            with torch.autocast(self.device, torch.bfloat16):
                return self.head(x)

        for loss in (
            flat,
            lambda z, y: flat(z.float(), y),
            torch.autocast(self.device, torch.bfloat16)(flat),
        ):
            self.assertEqual(self.compare(loss, cast, rtol=0.02, atol=0.01).fused, 1)
        self.assertEqual(self.compare(lambda z, y: z.float().sum(), cast).computed, 1)

    def test_second_derivatives(self):
        def penalty(z, y):
            return torch.autograd.grad(flat(z, y), self.x, create_graph=True)[0].square().sum()

        self.assertEqual(self.compare(penalty).fused, 1)
        self.assertEqual(self.compare(lambda z, y: penalty(z.sin(), y)).computed, 1)

    def test_checkpointing(self):
        handle = self.compare(flat, lambda x: checkpoint(self.head, x, use_reentrant=False))
        self.assertEqual((handle.fused, handle.computed), (1, 0))
        for use_reentrant in (False, True):
            expected = self.results(flat)[1][0]
            with aten_ops.defer_logits(self.head) as handle:
                whole = checkpoint(
                    lambda x: flat(self.head(x), self.labels), self.x, use_reentrant=use_reentrant
                )
                whole.backward()
            assert_close(self.x.grad, expected)
            self.assertEqual(handle.computed, 0)
            self.x.grad = None

    def test_hooks_of_the_module(self):
        seen = []
        self.head.register_forward_pre_hook(lambda _, given: (given[0] * 2,))
        self.head.register_forward_hook(lambda _, given, z: seen.append(given[0].sum()) or z / 3)
        self.assertEqual(self.compare(flat).fused, 1)
        assert_close(*seen)
        self.head.register_full_backward_hook(lambda _, __, grads: seen.append(grads[0]))
        self.assertEqual(self.compare(flat).computed, 1)
        assert_close(seen[3], seen[5])

    def test_a_gradient_that_will_never_come_is_refused(self):
        aten_ops.defer_logits(self.head)
        logits = self.head(self.x)
        flat(logits, self.labels)
        self.assertRaisesRegex(RuntimeError, "retain_grad comes after", logits.retain_grad)
        self.assertRaisesRegex(
            RuntimeError, "register_hook comes after", logits.register_hook, print
        )

    def test_logits_can_be_read_until_the_step_and_never_after(self):
        def by_hand():
            self.head.weight.data[7, 3] += 1e-12

        optimizers = [
            torch.optim.SGD(self.head.parameters(), 0.1),
            torch.optim.AdamW(self.head.parameters(), fused=True),
        ]
        handle = aten_ops.defer_logits(self.head)
        for step in (*(each.step for each in optimizers), by_hand):
            expected = functional.linear(self.x, self.head.weight, self.head.bias)
            early, late = self.head(self.x), self.head(self.x)
            (flat(early, self.labels) + flat(late, self.labels)).backward()
            self.assertTrue(early.equal(expected))
            step()
            self.assertTrue(early.equal(expected))
            self.assertRaisesRegex(
                RuntimeError, "argmax needs logits .* optimiser's step", late.argmax
            )
        self.assertEqual((handle.fused, handle.computed), (6, 3))

    def test_without_gradients_the_layer_is_ordinary(self):
        handle = aten_ops.defer_logits(self.head)
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                self.assertIs(type(self.head(self.x)), torch.Tensor)
        self.assertIsNot(type(self.head(self.x)), torch.Tensor)
        handle.remove()
        self.assertIs(type(self.head(self.x)), torch.Tensor)

    def test_copies_have_their_own_weights_and_handle(self):
        keys = list(self.head.state_dict())
        handle = aten_ops.defer_logits(self.head)
        self.assertEqual(list(self.head.state_dict()), keys)
        self.assertIs(aten_ops.defer_logits(self.head), handle)
        for other in (copy.deepcopy(self.head), pickle.loads(pickle.dumps(self.head))):
            flat(other(self.x), self.labels).backward()
            own = aten_ops.defer_logits(other)
            self.assertEqual((own.fused, handle.fused), (1, 0))
            self.assertIsNone(self.head.weight.grad)
            own.remove()
            self.assertIs(type(other(self.x)), torch.Tensor)

    def test_logits_print_and_are_saved_as_plain_tensors(self):
        expected = self.head(self.x)
        aten_ops.defer_logits(self.head)
        self.assertIn(f"{expected[0, 0, 0]:.4f}", str(self.head(self.x)))
        file = io.BytesIO()
        torch.save(self.head(self.x), file)
        assert_close(torch.load(io.BytesIO(file.getvalue())), expected)

    def test_compilers_and_transforms(self):
        torch.compiler.reset()
        compiled = torch.compile(self.head, fullgraph=True, backend="aot_eager")
        self.compare(flat, compiled)
        for backend in ("eager", "inductor"):
            loss = torch.compile(flat, fullgraph=True, backend=backend)
            # The second call only passes the guards.
            for _ in range(2):
                self.assertEqual(self.compare(loss).forced_by, {"torch.compile": 1})
        self.compare(flat, torch.func.vmap(self.head))
        expected = torch.func.jacfwd(self.head)(self.x)
        aten_ops.defer_logits(self.head)
        assert_close(torch.func.jacfwd(self.head)(self.x), expected)
        assert_close(
            torch.export.export(self.head, (self.x,)).module()(self.x), self.head(self.x) + 0
        )

    def test_errors(self):
        self.assertRaisesRegex(
            TypeError, "linear layer.* got Sequential", aten_ops.defer_logits, nn.Sequential()
        )
        aten_ops.defer_logits(self.head)
        self.assertRaisesRegex(
            RuntimeError, "shapes cannot be multiplied", self.head, self.x[..., 1:]
        )
        self.assertRaisesRegex(ValueError, "batch_size", flat, self.head(self.x), self.labels[0])


class OnCuda(NeedsCuda, OnCpu):
    pass
