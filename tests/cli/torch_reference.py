"""Holds a model's outputs and gradients against PyTorch's, with the weights of our checkpoints.

A test imports `torch` from here. It is Debian's python3-torch, which `scripts/packages.sh torch`
installs, so under any other Python the test starts again in Debian's. Without the package it is
None, and a TorchCase skips.
"""

import json
import os
import struct
import sys
from importlib.util import find_spec
from pathlib import Path

from harness import Case

DEBIAN = Path("/usr/bin/python3")
TOLERANCE = 1e-4
RATE = 0.125

if find_spec("torch"):
    import torch

    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
elif Path("/usr/lib/python3/dist-packages/torch").is_dir() and Path(sys.executable) != DEBIAN:
    os.execv(DEBIAN, [DEBIAN, *sys.orig_argv[1:]])
else:
    torch = None


def load_weights(path):
    """Each tensor of a checkpoint, in its shape, as doubles that gather their gradients."""
    raw = bytearray(path.read_bytes())
    (size,) = struct.unpack_from("<Q", raw)
    weights = {}
    for name, entry in json.loads(raw[8 : 8 + size]).items():
        if entry.get("dtype") == "F32":
            first, end = (8 + size + offset for offset in entry["data_offsets"])
            values = torch.frombuffer(raw[first:end], dtype=torch.float32)
            weights[name] = values.reshape(entry["shape"]).double().requires_grad_()
    return weights


def dense(weights, scope, x):
    return x @ weights[f"{scope}/kernel"] + weights[f"{scope}/bias"]


class TorchCase(Case):
    def setUp(self):
        if torch is None:
            self.skipTest("python3-torch is absent; 'scripts/packages.sh torch' installs it")
        super().setUp()

    def take_steps(self, model, *job, rows, steps, **options):
        """Trains by plain SGD up to that step, with all the rows in each batch; gives the weights.

        A second call resumes, so two that are one step apart show that step's gradients. The job
        must turn dropout off.
        """
        plain = f"--optimizer sgd --learning-rate {RATE} --no-average-weights --no-shuffle"
        self.train(model, *job, plain, f"--batch-size {rows} --steps {steps}", **options)
        return load_weights(self.newest(model))

    def predicted(self, model, data, stem="logit"):
        """The columns of `predict --logits` whose names start so, as a matrix."""
        rows = self.predict(model, data, "--logits")
        return torch.tensor([[float(row[k]) for k in row if k.startswith(stem)] for row in rows])

    def assert_close(self, ours, theirs, what):
        """The tolerance is relative to the largest value, where that is below 1."""
        self.assertEqual(ours.shape, theirs.shape, what)
        largest = theirs.abs().max().item()
        # Below this, the rounding of a weight hides its step.
        limit = max(TOLERANCE * min(largest, 1), 2e-6)
        self.assertLessEqual((ours - theirs).abs().max().item(), limit, what)

    def assert_gradients(self, before, after, loss):
        """Checks that the step between two calls of take_steps followed the loss of `before`.

        Every variable must have a part in the loss, but for batch norm's moving averages.
        """
        loss.backward()
        for name, weight in before.items():
            if "/moving_" not in name:
                self.assertIsNotNone(weight.grad, f"PyTorch's model leaves out {name}")
                self.assert_close((weight - after[name]) / RATE, weight.grad, name)
