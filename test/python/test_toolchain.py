import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import torch

from toolchain import environment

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
