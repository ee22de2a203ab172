"""Runs on the real PJRT plugin that LOCKSTEP_PJRT_PLUGIN names.

Its devices are four CPUs, unless LOCKSTEP_TEST_GPUS says that they are so many GPUs.
"""

import os

from harness import BUILD
from sharding import ShardCase

PLUGIN = os.environ.get("LOCKSTEP_PJRT_PLUGIN", "")
GPUS = int(os.environ.get("LOCKSTEP_TEST_GPUS", "0"))
DEVICES = GPUS or 4


def device(kind, *indices):
    """For --device. With fewer devices, the indices wrap around."""
    return ",".join(dict.fromkeys(f"/{kind}:{index % DEVICES}" for index in indices))


def if_it_fits(devices, options):
    return options if devices <= DEVICES else ""


def shim(mode="", good_calls=0):
    """The environment for a plugin that reports its calls, and passes them to the real one."""
    path = str(BUILD / "tests/libshim_plugin.so")
    orders = {"SHIM_REAL": PLUGIN, "SHIM_MODE": mode, "SHIM_GOOD_CALLS": str(good_calls)}
    return {"LOCKSTEP_PJRT_PLUGIN": path} | orders


class PluginCase(ShardCase):
    def setUp(self):
        if not PLUGIN:
            self.skipTest("there is no PJRT plugin; 'make pjrt' installs one from PyPI")
        super().setUp()

    def logits(self, model, *options, data="in.csv", **more):
        rows = self.predict(model, data, "--logits", *options, **more)
        return [float(row["logit"]) for row in rows]

    def assert_close(self, got, wanted, tolerance=1e-3):
        self.assertLess(max(abs(a - b) for a, b in zip(got, wanted, strict=True)), tolerance)
