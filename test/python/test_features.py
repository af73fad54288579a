"""Every operator of the table, under each of PyTorch's features."""

import itertools

import aten_ops
import torch
from support import Case, NeedsCuda, first
from tables import OPERATORS, ROWS
from torch import func
from torch._dynamo import compiled_autograd
from torch._dynamo.utils import counters
from torch.testing import assert_close


def floating(tensors):
    return tuple(i for i, x in enumerate(tensors) if x.is_floating_point())


def scalar(function):
    return lambda *tensors: first(function(*tensors)).sin().sum()


def with_gradients(function, tensors):
    tensors = [x.detach().requires_grad_(x.is_floating_point()) for x in tensors]
    result = first(function(*tensors))
    return result, torch.autograd.grad(result.sin().sum(), [tensors[i] for i in floating(tensors)])


class Module(torch.nn.Module):
    def __init__(self, row):
        super().__init__()
        self.row = row

    def forward(self, tensors):
        return self.row.ours(*tensors)


class OnCpu(Case):
    def for_each_row(self, check, **options):
        for row in ROWS:
            with self.subTest(str(row)):
                check(row, row.tensors(device=self.device, **options))

    def test_table_has_every_operator(self):
        names = (name.split("::") for name in torch._C._dispatch_get_all_op_names())
        public = {
            name.partition(".")[0]
            for space, name in names
            if space == "aten_ops" and name[0] != "_"
        }
        self.assertEqual(public, OPERATORS)

    def test_opcheck(self):
        def check(row, tensors):
            tensors = [x.requires_grad_(x.is_floating_point()) for x in tensors]
            op = getattr(torch.ops.aten_ops, row.opchecked or row.operator)
            arguments = row.arguments(*tensors)
            if len(arguments) > 1 and isinstance(arguments[1], aten_ops.Bands):
                op, arguments = op.banded, (arguments[0], *arguments[1], *arguments[2:])
            op = op.default if isinstance(op, torch._ops.OpOverloadPacket) else op
            outcome = torch.library.opcheck(op, arguments, row.options)
            self.assertEqual(set(outcome.values()), {"SUCCESS"})

        self.for_each_row(check, dtype=torch.float32)

    def test_compiles_once_for_all_sizes(self):
        def check(row, tensors):
            torch.compiler.reset()
            compiled = torch.compile(row.ours, fullgraph=True, dynamic=True, backend="aot_eager")
            assert_close(with_gradients(compiled, tensors), with_gradients(row.defined, tensors))
            larger = row.tensors(11, device=self.device)
            with torch.compiler.set_stance("fail_on_recompile"):
                assert_close(with_gradients(compiled, larger), with_gradients(row.defined, larger))

        self.for_each_row(check)

    def test_compiles_with_inductor(self):
        def run_all(inputs):
            return [first(row.ours(*tensors)) for row, tensors in zip(ROWS, inputs, strict=True)]

        def results_and_gradients(function):
            results = function(inputs)
            return results, torch.autograd.grad(sum(x.sin().sum() for x in results), leaves)

        inputs = [row.tensors(device=self.device) for row in ROWS]
        leaves = [x.requires_grad_() for each in inputs for x in each if x.is_floating_point()]
        compiled = torch.compile(run_all, fullgraph=True, dynamic=True)
        assert_close(results_and_gradients(compiled), results_and_gradients(run_all))

    def test_compiled_autograd(self):
        compiler = torch.compile(backend="aot_eager", fullgraph=True)
        torch.compiler.reset()

        # The rows share one cache of traces, so each must tell its own apart.
        def check(row, tensors):
            for each in (tensors, row.tensors(11, device=self.device)):
                expected = with_gradients(row.defined, each)
                with compiled_autograd._enable(compiler):
                    assert_close(with_gradients(row.ours, each), expected)

        before = counters["compiled_autograd"]["captures"]
        with torch._dynamo.config.patch(recompile_limit=4 * len(ROWS)):
            self.for_each_row(check)
        self.assertGreater(counters["compiled_autograd"]["captures"], before)

    def test_exports_for_all_sizes(self):
        def check(row, tensors):
            larger = row.tensors(11, device=self.device)
            n = torch.export.Dim("n", min=2)
            sizes = tuple({d: n for d, size in enumerate(x.shape) if size == 11} for x in larger)
            program = torch.export.export(Module(row), (tensors,), dynamic_shapes=(sizes,))
            self.assertIn(f"aten_ops.{row.operator}", str(program.graph))
            assert_close(first(program.module()(larger)), row.defined(*larger))

        self.for_each_row(check)

    def test_autocast(self):
        def check(row, tensors):
            with torch.autocast(self.device, torch.bfloat16):
                result = first(row.ours(*tensors))
            expected = row.defined(*(x.float() if x.is_floating_point() else x for x in tensors))
            assert_close(result, expected.bfloat16() if row.keeps_16_bits else expected)

        self.for_each_row(check, dtype=torch.bfloat16)

    def test_inference_mode(self):
        with torch.inference_mode():
            self.for_each_row(lambda row, xs: assert_close(first(row.ours(*xs)), row.defined(*xs)))

    def test_grad_hessian_and_jvp(self):
        def check(row, tensors):
            further = () if row.is_first_order else (func.hessian, func.jacfwd)
            for transform in (func.grad, func.jacrev, *further):
                pair = (transform(scalar(f), floating(tensors)) for f in (row.ours, row.defined))
                assert_close(*(f(*tensors) for f in pair))

        self.for_each_row(check)

    def test_vmap_over_any_arguments_equals_a_loop(self):
        def check(row, tensors):
            members = [tensors, *(row.tensors(device=self.device) for _ in range(2))]
            gradient = func.grad(scalar(row.ours), floating(tensors))
            for dims in itertools.product([None, 0, -1], repeat=len(tensors)):
                if set(dims) == {None}:
                    continue
                loop = [
                    [(tensors if dim is None else member)[i] for i, dim in enumerate(dims)]
                    for member in members
                ]
                stacks = [
                    each[0] if dim is None else torch.stack(each, dim)
                    for each, dim in zip(zip(*loop, strict=True), dims, strict=True)
                ]
                for function in (row.ours, gradient):
                    batched = func.vmap(function, dims)(*stacks)
                    for i, member in enumerate(loop):
                        one = torch.utils._pytree.tree_map(lambda x, i=i: x[i], batched)
                        assert_close(one, function(*member))

        self.for_each_row(check)

    def test_vmap_under_autocast_equals_a_loop(self):
        def check(row, tensors):
            # With each floating argument in turn in float32, and then with none.
            for wide in (*floating(tensors), None):
                mixed = [x.float() if i == wide else x for i, x in enumerate(tensors)]
                for count in range(1, len(mixed) + 1):
                    dims = tuple(0 if i < count else None for i in range(len(mixed)))
                    stacks = [torch.stack([x, x]) for x in mixed[:count]] + mixed[count:]
                    with torch.autocast(self.device, torch.bfloat16):
                        batched = func.vmap(row.ours, dims)(*stacks)
                        assert_close(first(batched)[1], first(row.ours(*mixed)))

        self.for_each_row(check, dtype=torch.bfloat16)

    def test_vmap_nests_and_compiles(self):
        def check(row, tensors):
            stacks = [
                torch.stack([x, x.flip(list(range(x.dim())))]).expand(3, 2, *x.shape)
                for x in tensors
            ]
            torch.compiler.reset()
            nested = func.vmap(func.vmap(row.ours))
            compiled = torch.compile(nested, fullgraph=True, backend="aot_eager")
            for function in (nested, compiled):
                assert_close(
                    first(function(*stacks))[2, 1], row.defined(*(x[2, 1] for x in stacks))
                )

        self.for_each_row(check)

    def test_vmap_refuses_what_a_sample_would(self):
        x = torch.randn(3, 3, device=self.device)
        with self.assertRaisesRegex(IndexError, r"\[-1, 0\], but got -2"):
            func.vmap(lambda x: aten_ops.softmax(x, -2))(x)
        with self.assertRaisesRegex(RuntimeError, "at least 1 dimension"):
            func.vmap(aten_ops.log_matmul)(x[0], x[0])

    def test_a_batched_form_refuses_bad_stacks_and_bad_samples(self):
        x, form = self.random(3, 2, 4), torch.ops.aten_ops._vmap_linear_combination
        self.assertEqual(form(3, x, self.random(1, 5, 2)).shape, (3, 5, 4))
        with self.assertRaisesRegex(RuntimeError, "first size of coefficients to be 1 or 3"):
            form(3, x, self.random(2, 5, 2))
        with self.assertRaisesRegex(RuntimeError, r"first size of input .* shape \[\]"):
            form(3, self.random(), x)
        with self.assertRaisesRegex(RuntimeError, "aten_ops::linear_combination: expected"):
            form(3, x, self.random(3, 5, 7))


class OnCuda(NeedsCuda, OnCpu):
    pass
