import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from toolchain import includes
from toolchain.shell import ROOT, copy_sources

WRONG = [
    ("dispatch/ChainStubs.h", "native/chain/Sweeps.h", "dispatch/ includes nothing of native/"),
    ("native/exp/MatrixExp.h", "registration/Define.h", "nothing of registration/"),
    ("native/exp/MatrixExp.h", "aten_ops/exp.h", "nothing of aten_ops/"),
    ("native/exp/MatrixExp.h", "test/support/Inputs.h", "nothing of test/"),
    ("aten_ops/exp.cpp", "native/exp/MatrixExp.h", "aten_ops/ includes nothing of native/"),
    ("native/core/Gemm.cpp", "native/combination/LinearCombination.h", "includes no family"),
    ("native/cpu/Vec.h", "dispatch/ExpStubs.h", "includes no family"),
    ("dispatch/Stub.h", "dispatch/ExpStubs.h", "includes no family"),
    ("registration/Define.h", "registration/chain/ChainPoint.h", "includes no family"),
    ("native/chain/Run.cpp", "native/products/MaxMatmul.h", "only through its stubs"),
    ("registration/exp/Operators.cpp", "native/softmax/Softmax.h", "only through its stubs"),
    ("native/chain/Run.cpp", "../products/MaxMatmul.h", "starts at the project's root"),
    ("native/core/Team.h", "native/cuda/Geometry.h", "serves both devices"),
    ("native/cuda/device/Pack.cuh", "ATen/core/Tensor.h", "knows no tensors"),
]


class Includes(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.copy = Path(folder.name) / "aten_ops"
        copy_sources(self.copy)

    def plant(self, file, header):
        (self.copy / file).write_text(f'#include "{header}"\n' + (ROOT / file).read_text())

    def test_the_sources_have_none_that_point_the_wrong_way(self):
        self.assertEqual(includes.misdirected(self.copy), [])

    def test_each_kind_is_found_with_its_place_and_rule(self):
        for file, header, rule in WRONG:
            with self.subTest(file=file, header=header):
                self.plant(file, header)
                (fault,) = includes.misdirected(self.copy)
                self.assertRegex(fault, f"^{file}:1: includes {header}, but .*{rule}$")
            (self.copy / file).write_text((ROOT / file).read_text())

    def test_the_lint_fails_on_one(self):
        self.plant(*WRONG[0][:2])
        command = [sys.executable, self.copy / "tools" / "lint"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        self.assertEqual(result.returncode, 1)
        self.assertIn("dispatch/ChainStubs.h:1: includes native/chain/Sweeps.h", result.stderr)
