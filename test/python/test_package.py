"""What the package has beyond the operators."""

import contextlib
import dataclasses
import inspect
import io
import unittest
from unittest import mock

import aten_ops
import torch
from aten_ops import __main__ as report
from aten_ops import _library


class Package(unittest.TestCase):
    def test_everything_public_is_documented(self):
        for name in aten_ops.__all__:
            member = getattr(aten_ops, name)
            self.assertTrue(isinstance(member, str) or inspect.getdoc(member), name)

    def test_functions_take_pytorchs_keywords(self):
        x = torch.randn(2, 3)
        self.assertEqual(aten_ops.softmax(input=x, dim=1, dtype=torch.float64).dtype, torch.float64)
        self.assertEqual(aten_ops.logsumexp(x, dim=0, keepdim=True).shape, (1, 3))
        self.assertEqual(aten_ops.logsumexp(x, (0, 1)).shape, ())
        self.assertEqual(aten_ops.max_matmul(x, x.T).indices.dtype, torch.int64)
        self.assertRaises(TypeError, aten_ops.softmax, x)

    def test_another_cuda_is_refused_only_if_there_are_cuda_kernels(self):
        with self.assertRaisesRegex(ImportError, "with CUDA 99, but this is torch"):
            _library._check_torch(dataclasses.replace(_library.BUILD, cuda="99"))
        with mock.patch.object(torch.version, "cuda", "99.0"):
            _library._check_torch(dataclasses.replace(_library.BUILD, cuda=""))

    def test_a_rocm_torch_is_called_so(self):
        with mock.patch.multiple(torch.version, cuda=None, hip="7.0"):
            with self.assertRaisesRegex(ImportError, "with ROCm"):
                _library._check_torch(dataclasses.replace(_library.BUILD, cuda="13"))
            _library._check_torch(dataclasses.replace(_library.BUILD, cuda=""))

    def test_report_fails_on_a_wrong_result(self):
        def run():
            with contextlib.redirect_stdout(io.StringIO()) as output:
                return report.main(), output.getvalue()

        status, text = run()
        self.assertEqual(status, 0, text)
        for fact in (aten_ops.__version__, torch.__version__, "GPU", "max_matmul"):
            self.assertIn(fact, text)
        with mock.patch("aten_ops._checks.products.log_matmul", torch.matmul):
            status, text = run()
        self.assertEqual(status, 1)
        self.assertRegex(text, "log_matmul .* WRONG")
