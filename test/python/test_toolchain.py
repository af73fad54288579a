import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import torch

from checks import faults
from toolchain import environment
from toolchain.shell import ROOT

TORCH = Path(torch.__file__).resolve().parent


class SetUp(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()
        variables = {"ATEN_OPS_CACHE": str(self.folder / "cache"), "CMAKE_PREFIX_PATH": ""}
        patch = mock.patch.dict(os.environ, variables)
        patch.start()
        self.addCleanup(patch.stop)

    def test_importable_torch_is_used_and_nothing_is_installed(self):
        self.assertEqual(environment.find_torch().root, TORCH)
        self.assertFalse(environment.cache_folder().exists())

    def test_prefix_path_comes_first(self):
        for name in ("include/ATen/ATen.h", "lib/libtorch_cpu.so"):
            (self.folder / name).parent.mkdir(parents=True)
            (self.folder / name).touch()
        for inside in ("", "share/cmake", "share/cmake/Torch"):
            os.environ["CMAKE_PREFIX_PATH"] = f"/nowhere:{self.folder / inside}"
            self.assertEqual(environment.find_torch(), environment.Torch(self.folder, None))

    def test_missing_compiler_is_named(self):
        os.environ["CXX"] = "no-such-compiler"
        self.assertRaisesRegex(SystemExit, "no-such-compiler", environment.require_compiler)


class Checks(unittest.TestCase):
    def test_each_fault_can_be_planted(self):
        for fault in faults.FAULTS:
            self.assertEqual((ROOT / fault.file).read_text().count(fault.right), 1, fault.name)

    def test_the_docs_list_each_mode(self):
        usage = subprocess.check_output([sys.executable, ROOT / "tools/test", "--help"], text=True)
        modes = [line.split()[0] for line in usage.partition("default):\n")[2].splitlines()]
        self.assertIn("property", modes)
        page = (ROOT / "docs" / "testing.md").read_text()
        self.assertEqual([mode for mode in modes[1:] if f"| `{mode}" not in page], [])

    def test_a_mode_refuses_what_it_would_ignore(self):
        for words, message in [("proof", "no mode 'proof'"), ("gpus --case 3", "not take --case")]:
            command = [sys.executable, ROOT / "tools/test", *words.split()]
            result = subprocess.run(command, capture_output=True, text=True)
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)
