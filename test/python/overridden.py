"""Compares a call with the overrides on to the same call with them off."""

import aten_ops
import torch
from support import Case
from torch.testing import assert_close

TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 2e-1, torch.float32: 1e-4, torch.complex64: 1e-4}


def outcome(call):
    try:
        return call()
    except Exception as error:
        return error


def overridden_in(call):
    """The outcome with the overrides on, and the names of those that ran."""
    before = aten_ops.override_counts()
    with aten_ops.overrides():
        result = outcome(call)
    return result, {name for name, n in aten_ops.override_counts().items() if n > before[name]}


class OverridesCase(Case):
    def assert_as_stock(self, call, dtype=torch.float32):
        stock = outcome(call)
        ours, reached = overridden_in(call)
        if isinstance(stock, Exception) or isinstance(ours, Exception):
            self.assertEqual(repr(ours), repr(stock))
        else:
            tolerance = TOLERANCES.get(dtype, 1e-4 if not dtype.is_floating_point else 1e-9)
            assert_close(
                ours, stock, rtol=tolerance, atol=tolerance, equal_nan=True, check_stride=True
            )
        return reached
