"""What the library may not assume about a GPU. Each case needs a process of its own."""

import os
import subprocess
import sys
import textwrap
import unittest

from aten_ops._library import BUILD
from support import NeedsCuda


def python(*arguments, **variables):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run([sys.executable, *arguments], env=os.environ | variables, **options)


class OnCuda(NeedsCuda, unittest.TestCase):
    def output_of(self, script, **variables):
        result = python("-c", "import aten_ops, torch\n" + textwrap.dedent(script), **variables)
        self.assertEqual(result.returncode, 0, result.stdout)
        return result.stdout

    @unittest.skipIf("PTX" in BUILD.architectures, "the driver could compile this build's PTX")
    def test_a_gpu_without_our_code_is_named_and_left_to_stock(self):
        # The driver then ignores all machine code, stock's too.
        no_code = {"CUDA_FORCE_PTX_JIT": "1"}
        script = """
            x = torch.empty(4, 4, device="cuda")
            def report(call):
                try:
                    call()
                except RuntimeError as error:
                    print(error)
            report(lambda: aten_ops.softmax(x, 1))
            report(lambda: aten_ops.matrix_exp(x))
            report(lambda: aten_ops.chain_log_partition(x, x))
            with aten_ops.overrides():
                report(lambda: x.softmax(1))
            print("overridden", sum(aten_ops.override_counts().values()))
        """
        message = (
            rf"no code that the \w.* built for {BUILD.architectures}\. .*TORCH_CUDA_ARCH_LIST="
        )
        output = self.output_of(script, **no_code)
        self.assertRegex(output, message)
        self.assertEqual(output.count("no code that"), 3, output)
        self.assertIn("overridden 0", output)
        report = python("-m", "aten_ops", **no_code)
        self.assertRegex(report.stdout, f"NOT USED: .*{message}")
        self.assertEqual(report.returncode, 1)

    def test_long_rows_run_in_a_context_with_few_multiprocessors(self):
        script = """
            from torch.cuda.green_contexts import GreenContext
            x = torch.randn(3, 2**18, device="cuda")
            expected = x.double().softmax(1).float()
            def check():
                torch.testing.assert_close(aten_ops.softmax(x, 1), expected, rtol=2e-5, atol=0)
            check()
            context = GreenContext.create(num_sms=8, device_id=0)
            context.set_context()
            check()
            context.pop_context()
            check()
            print("done")
        """
        self.assertIn("done", self.output_of(script))

    def test_float64_is_not_emulated_on_the_environments_word(self):
        script = """
            # The first term is the only one, and is tiny beside the rest of its row and column.
            n = 1024
            x, c = torch.zeros(2, n, n, device="cuda", dtype=torch.float64)
            x[0], x[1], c[:, 0], c[:, 2] = 1e-20, 1, 1e-20, 1
            print(aten_ops.linear_combination(x, c).unique().tolist() == [1e-20 * 1e-20])
        """
        variables = {
            "CUBLAS_EMULATE_DOUBLE_PRECISION": "1",
            "CUBLAS_EMULATION_STRATEGY": "eager",
            "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT": "24",
            "ATEN_OPS_LOG_PLANS": "1",
        }
        self.assertRegex(self.output_of(script, **variables), "(?s)cuBLAS.*True")
