"""What CMake makes of a machine, with stand-ins for its libtorch and nvcc."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from toolchain import environment
from toolchain.shell import ROOT

CUDA_12_6 = "75;80;86;87;89;90"
CUDA_13_0 = f"{CUDA_12_6};100;103;110;120;121"


class CMakeCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run_script(self, text):
        script = self.write("script.cmake", f"cmake_minimum_required(VERSION 3.25)\n{text}")
        result = subprocess.run(
            [environment.find_cmake(), "-P", script],
            env=os.environ | {"TORCH_CUDA_ARCH_LIST": ""},
            capture_output=True,
            text=True,
        )
        return result.returncode, " ".join((result.stdout + result.stderr).split())


class Architectures(CMakeCase):
    def read(self, wanted, present="", known=CUDA_13_0):
        _, text = self.run_script(f"""
            include("{ROOT}/tools/cmake/Architectures.cmake")
            aten_ops_read_architectures(found "{wanted}" "{present}" "{known}")
            message("found=${{found}}")""")
        return text.rpartition("found=")[2]

    def test_spellings_mean_what_they_do_to_torch(self):
        from torch.utils.cpp_extension import _get_cuda_arch_flags

        names = ["Ampere", "Ampere+Tegra", "Ada", "Hopper", "Blackwell", "Blackwell+Tegra"]
        for wanted in [*names, "8.0 9.0+PTX", "9.0a", "Ampere;Hopper", "8.6;Ampere"]:
            with self.subTest(wanted), mock.patch.dict(os.environ):
                os.environ["TORCH_CUDA_ARCH_LIST"] = wanted
                torchs = {flag.rpartition("=")[2] for flag in _get_cuda_arch_flags()}
                entries = self.read(wanted).split(";")
                ours = {f"sm_{entry.removesuffix('-real')}" for entry in entries}
                ours |= {f"compute_{entry}" for entry in entries if "-" not in entry}
                self.assertEqual(ours, torchs)

    def test_older_gpus_are_left_out(self):
        self.assertEqual(self.read("Maxwell+Tegra Pascal Volta Turing 7.5 8.0"), "80-real")

    def test_the_newest_gpu_that_is_present_gets_ptx(self):
        for wanted in ("native", "Auto"):
            self.assertEqual(self.read(wanted, "12.0;8.6;8.6"), "86-real;120")
        self.assertEqual(self.read("native"), "80-real;90")

    def test_a_gpu_that_nvcc_does_not_know_gets_older_ptx(self):
        self.assertEqual(self.read("8.0 9.0 10.0 12.0+PTX", known=CUDA_12_6), "80-real;90")

    def test_a_wrong_name_is_quoted(self):
        self.assertIn("cannot read 'sm_90' in TORCH_CUDA_ARCH_LIST", self.read("8.0 sm_90"))


class Obstacles(CMakeCase):
    def decide(self, wish, torch_cuda="", nvcc="13.0"):
        compiler = self.write("nvcc", f"#!/bin/sh\necho 'tools, release {nvcc}, V{nvcc}.1'")
        compiler.chmod(0o755)
        return self.run_script(f"""
            set(ATEN_OPS_CUDA {wish})
            set(ATEN_OPS_TORCH_ROOT "{self.folder}")
            set(ATEN_OPS_TORCH_CUDA "{torch_cuda}")
            set(CMAKE_CUDA_COMPILER "{compiler}")
            include("{ROOT}/tools/cmake/Cuda.cmake")""")

    def test_a_rocm_torch_is_called_so(self):
        self.assertIn("CPU kernels only, as this libtorch is a CPU build", self.decide("AUTO")[1])
        self.write("lib/libtorch_hip.so")
        for wish, status in (("AUTO", 0), ("ON", 1)):
            self.assertEqual(self.decide(wish)[0], status)
        self.assertIn("CPU kernels only, as this libtorch is a ROCm build", self.decide("AUTO")[1])

    def test_an_old_nvcc_is_refused(self):
        status, text = self.decide("AUTO", "12", "12.2")
        self.assertEqual(status, 1)
        self.assertRegex(text, r"need nvcc 12\.6 or later, and .* is 12\.2.*ATEN_OPS_CUDA=OFF")
        self.assertEqual(self.decide("OFF", "12", "12.2")[0], 0)
