"""A peer's part in gpu_check.py: trains on the rows that it has written, all kept on the device.

Prints the step and the time after each pass. float32 means products in float32, as in lockstep, and
not TF32. Never slow a peer down; speed one up if you see how.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from peers import WORKLOADS, Workload, jax_step, torch_loss, torch_parts

# Numbers, ids in the stacked table and labels, each indexed by batch.
Columns = tuple[Any, Any, Any]
# Takes every batch once, and waits for the device.
Pass = Callable[[], None]


def read_columns(folder: Path, work: Workload) -> Columns:
    def read(name: str, *shape: int) -> Any:
        return np.fromfile(folder / name, np.float32).reshape(-1, work.batch, *shape)

    labels = read("y").astype(np.int32)
    ids = np.zeros((*labels.shape, len(work.tables)), np.int32)
    for i in range(len(work.tables)):
        ids[..., i] = read(f"c{i}") + sum(work.tables[:i])
    return read("x", work.numbers), ids, labels


def jax_pass(work: Workload, columns: Columns, bf16: bool, device: str, scans: bool) -> Pass:
    os.environ["JAX_PLATFORMS"] = device
    import jax
    import optax

    jax.config.update("jax_default_matmul_precision", "BF16_BF16_F32" if bf16 else "highest")
    normal = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    net = [(normal(shape) / shape[0] ** 0.5, np.zeros(shape[1], "f")) for shape in work.layers]
    table = 0.1 * normal((sum(work.tables) or 1, work.width or 1))
    sparse = work.optimizer == "adagrad"
    optimizer = optax.adagrad(0.01) if sparse else optax.adam(1e-3)
    slots = optimizer.init(net if sparse else (net, table))
    state = jax.device_put((net, table, np.full_like(table, 0.1), slots))

    step = jax_step(work, optimizer)
    take = jax.jit(partial(jax.lax.scan, step) if scans else step, donate_argnums=0)
    calls = jax.device_put([columns] if scans else list(zip(*columns, strict=True)))

    def run_pass() -> None:
        nonlocal state
        for rows in calls:
            state, _ = take(state, rows)
        jax.block_until_ready(state)

    return run_pass


def torch_step(work: Workload, bf16: bool, device: str) -> Callable[[Any, Any, Any], None]:
    import torch

    net, embedding, _ = torch_parts(work)
    weights = list(net.to(device).parameters())
    tables = [embedding.to(device).weight] if embedding else []

    def loss_of(h: Any, found: list[Any], label: Any) -> Any:
        with torch.autocast(device, torch.bfloat16, enabled=bf16, cache_enabled=False):
            out = net(torch.cat([h, *(rows.flatten(1) for rows in found)], 1) if found else h)
        return torch_loss(out.float(), label)

    if work.optimizer == "adam":
        adam = torch.optim.Adam(weights + tables, fused=True, capturable=device == "cuda")
        whole = torch.compile(lambda h, ids, label: loss_of(h, [t[ids] for t in tables], label))

        def dense_step(h: Any, ids: Any, label: Any) -> None:
            whole(h, ids, label).backward()
            adam.step()
            adam.zero_grad()

        return dense_step

    # PyTorch's sparse Adagrad waits for the device, which a CUDA graph cannot. This is JAX's rule.
    table, *values = (weight.detach() for weight in tables + weights)
    table_squares, *squares = (torch.full_like(value, 0.1) for value in [table, *values])

    def update(gradients: list[Any]) -> None:
        for value, square, gradient in zip(values, squares, gradients, strict=True):
            value.sub_(0.01 * gradient * square.add_(gradient**2).rsqrt())

    compiled_loss, compiled_update = torch.compile(loss_of), torch.compile(update)

    def sparse_step(h: Any, ids: Any, label: Any) -> None:
        found = table[ids].requires_grad_()
        of_rows, *gradients = torch.autograd.grad(
            compiled_loss(h, [found], label), [found, *weights]
        )
        compiled_update(gradients)
        ids, of_rows = ids.flatten(), of_rows.flatten(0, 1)
        table_squares.index_add_(0, ids, of_rows**2)
        table.index_add_(0, ids, of_rows * table_squares[ids].rsqrt(), alpha=-0.01)

    return sparse_step


def torch_pass(work: Workload, columns: Columns, bf16: bool, device: str) -> Pass:
    """One CUDA graph holds a whole pass, with its updates, so no batch is copied."""
    import torch

    step = torch_step(work, bf16, device)
    x, ids, labels = (torch.from_numpy(column).to(device) for column in columns)
    batches = list(zip(x, ids.long(), labels.long(), strict=True))

    def run_pass() -> None:
        for batch in batches:
            step(*batch)

    if device != "cuda":
        return run_pass
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):  # all must be compiled and allocated before the capture
        for _ in range(3):
            step(*batches[0])
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        run_pass()

    def replay() -> None:
        graph.replay()
        torch.cuda.synchronize()

    return replay


# Which of JAX's two is faster depends on the workload.
PEERS: dict[str, Callable[[Workload, Columns, bool, str], Pass]] = {
    "jax-scan": partial(jax_pass, scans=True),
    "jax-steps": partial(jax_pass, scans=False),
    "torch-compile": torch_pass,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("folder", type=Path, help="with a file for each column")
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--passes", type=int, required=True)
    parser.add_argument("--precision", choices=["f32", "bf16"], required=True)
    parser.add_argument("--device", choices=["cuda", "cpu"], required=True)
    args = parser.parse_args()
    sys.path.append(str(Path(__file__).parents[1] / "wheels"))  # optax, if this Python has none
    work = replace(WORKLOADS[args.workload], batch=args.batch)
    columns = read_columns(args.folder, work)
    run_pass = PEERS[args.peer](work, columns, args.precision == "bf16", args.device)
    for done in range(1, args.passes + 1):
        run_pass()
        print("step", done * len(columns[0]), time.monotonic())


if __name__ == "__main__":
    main()
