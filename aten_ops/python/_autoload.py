"""The entry point that `import torch` calls.

It is installed beside the package, as _aten_ops_autoload, so that reaching it loads nothing else.
"""

import importlib
import logging
import os


def follow_environment() -> None:
    """Loads the library if ATEN_OPS_OVERRIDE is set. The library then reads its value."""
    if os.environ.get("ATEN_OPS_OVERRIDE", "") in ("", "0"):
        return
    try:
        importlib.import_module("aten_ops")
    except Exception as error:
        # An exception would fail the import of torch, and so would warnings.warn under -W error.
        logging.getLogger("aten_ops").warning("ATEN_OPS_OVERRIDE is ignored: %s", error)
