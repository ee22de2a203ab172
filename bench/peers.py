"""Steady-state training speed of another framework on a workload of `lockstep bench`.

Prints examples per second last. Inputs are already numeric and in memory, so parsing is free for
every peer. Never slow a peer down; speed one up if you see how.

torch-ddp and tensorflow-multi-worker share the global batch among one process for each of --cores.
They need loopback, and TensorFlow listens on every interface, so give them a network namespace.
One worker runs without the distributed wrapper, which could only slow it.

estimator-ps and tensorflow-ps run one worker and one parameter server, and need a namespace too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

BATCHES = 32
FIRST_PORT = 29500  # free, in a namespace of our own


@dataclass(frozen=True)
class Workload:
    numbers: int
    tables: list[int]
    width: int
    hidden: list[int]
    outputs: int
    batch: int
    optimizer: str

    @property
    def rows(self) -> int:
        return self.batch * BATCHES

    @property
    def layers(self) -> list[tuple[int, int]]:
        inputs = self.numbers + self.width * len(self.tables)
        return list(pairwise([inputs, *self.hidden, self.outputs]))

    @property
    def flops_per_example(self) -> int:
        weights = [inputs * outputs for inputs, outputs in self.layers]
        # Without tables, nothing needs the gradient of the first layer's input.
        return 6 * sum(weights) - (0 if self.tables else 2 * weights[0])


WORKLOADS = {
    "census": Workload(6, [9, 16, 7, 15, 6, 5, 2, 42], 8, [256, 128, 64], 1, 256, "adam"),
    "fashion": Workload(784, [], 0, [512, 256], 10, 256, "adam"),
    "clicks": Workload(13, [100_000] * 26, 16, [256, 128], 1, 1024, "adagrad"),
    "wide": Workload(1024, [], 0, [1024, 1024, 1024], 10, 1024, "adam"),
}


class Data:
    """Normal numbers, and ids drawn from a Zipf law and scattered over each table."""

    def __init__(self, work: Workload) -> None:
        self.rng = np.random.default_rng(0)
        self.x = self.rng.standard_normal((work.rows, work.numbers), dtype=np.float32)
        self.ids = np.zeros((work.rows, len(work.tables)), np.int64)
        for i, size in enumerate(work.tables):
            self.ids[:, i] = (self.rng.zipf(1.1, work.rows) * 2654435761 % (1 << 31)) % size
        self.y = self.rng.integers(0, max(work.outputs, 2), work.rows)
        # For the peers that are faster with all the tables stacked into one.
        self.stacked_ids = self.ids + (np.cumsum([0, *work.tables[:-1]]) if work.tables else 0)


def best_rate(
    run_pass: Callable[[], None], rows: int, seconds: float, agree: Callable[[bool], bool] = bool
) -> float:
    """The best of repeated passes: the peer gets the benefit of a noisy machine.

    Workers must all stop after one pass. `agree` settles that, and starts the next pass level.
    """
    run_pass()
    run_pass()
    best, end = 0.0, time.perf_counter() + seconds
    while agree(best == 0 or time.perf_counter() < end):
        start = time.perf_counter()
        run_pass()
        best = max(best, rows / (time.perf_counter() - start))
    return best


def place() -> tuple[int, int]:
    """This worker's rank, and how many there are."""
    rank, count = os.environ.get("PEER_WORKER", "0/1").split("/")
    return int(rank), int(count)


def own_rows(work: Workload, column: Any) -> Any:
    """This worker's share of each batch, indexed by batch."""
    rank, workers = place()
    batches = column.reshape(BATCHES, work.batch, *column.shape[1:])
    return np.ascontiguousarray(np.array_split(batches, workers, axis=1)[rank])


def torch_parts(work: Workload) -> tuple[Any, Any, list[Any]]:
    """The dense layers, the stacked table or None, and their optimizers."""
    import torch
    from torch import nn

    layers = []
    for inputs, outputs in work.layers:
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    net = nn.Sequential(*layers[:-1])
    sparse = work.optimizer == "adagrad"
    table: Any = nn.Embedding(sum(work.tables), work.width, sparse=sparse) if work.tables else None
    if sparse:
        optimizers = [
            torch.optim.Adagrad(net.parameters(), fused=True),
            torch.optim.Adagrad(table.parameters()),
        ]
    else:
        parameters = [*net.parameters(), *(table.parameters() if table else [])]
        optimizers = [torch.optim.Adam(parameters, fused=True)]
    return net, table, optimizers


def torch_loss(out: Any, label: Any) -> Any:
    from torch import nn

    if out.shape[1] == 1:
        return nn.functional.binary_cross_entropy_with_logits(out[:, 0], label.float())
    return nn.functional.cross_entropy(out, label)


def run_torch(peer: str, work: Workload, data: Data, seconds: float) -> float:
    import torch

    net, table, optimizers = torch_parts(work)
    x, ids, y = torch.tensor(data.x), torch.tensor(data.stacked_ids), torch.tensor(data.y)
    batch, bf16 = work.batch, peer == "torch-bf16"

    def eager_loss(h: Any, label: Any) -> Any:
        with torch.autocast("cpu", enabled=bf16):
            out = net(h).float()
        return torch_loss(out, label)

    loss_of = torch.compile(eager_loss) if peer == "torch-compile" else eager_loss

    def run_pass() -> None:
        for i in range(0, work.rows, batch):
            h = x[i : i + batch]
            if table:
                h = torch.cat([h, table(ids[i : i + batch]).flatten(1)], 1)
            loss_of(h, y[i : i + batch]).backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()

    return best_rate(run_pass, work.rows, seconds)


def run_ddp(peer: str, work: Workload, data: Data, seconds: float) -> float:
    import torch
    from torch import distributed, nn

    torch.set_num_threads(1)
    rank, workers = place()
    if workers == 1:
        return run_torch(peer, work, data, seconds)
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    address = f"tcp://{os.environ.get('PEER_LEADER', '127.0.0.1')}:{FIRST_PORT}"
    distributed.init_process_group("gloo", address, rank=rank, world_size=workers)
    net, table, optimizers = torch_parts(work)

    class Whole(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.table, self.net = table, net

        def forward(self, h: Any, ids: Any) -> Any:
            return net(torch.cat([h, table(ids).flatten(1)], 1) if table else h)

    model = nn.parallel.DistributedDataParallel(
        Whole(), broadcast_buffers=False, gradient_as_bucket_view=True
    )
    columns = [torch.tensor(own_rows(work, a)) for a in (data.x, data.stacked_ids, data.y)]
    batches = list(zip(*columns, strict=True))

    def run_pass() -> None:
        for h, ids, label in batches:
            torch_loss(model(h, ids), label).backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()

    def agree(more: bool) -> bool:
        votes = torch.tensor(int(more))
        distributed.all_reduce(votes)
        return bool(votes)

    rate = best_rate(run_pass, work.rows, seconds, agree)
    distributed.destroy_process_group()
    return rate


def jax_step(work: Workload, optimizer: Any) -> Callable[[Any, Any], tuple[Any, None]]:
    """One step, in the form that jax.lax.scan takes."""
    import jax
    import jax.numpy as jnp
    import optax

    def loss_of(net: Any, looked_up: Any, h: Any, label: Any) -> Any:
        if work.tables:
            h = jnp.concatenate([h, looked_up.reshape(work.batch, -1)], 1)
        for w, b in net[:-1]:
            h = jax.nn.relu(h @ w + b)
        out = h @ net[-1][0] + net[-1][1]
        if work.outputs == 1:
            return optax.sigmoid_binary_cross_entropy(out[:, 0], label).mean()
        return optax.softmax_cross_entropy_with_integer_labels(out, label).mean()

    def step(state: Any, batch: Any) -> tuple[Any, None]:
        net, table, squares, slots = state
        h, ids, label = batch
        if work.optimizer == "adagrad":  # touch only the rows looked up
            grads, row_grads = jax.grad(loss_of, (0, 1))(net, table[ids], h, label)
            squares = squares.at[ids].add(row_grads**2)
            table = table.at[ids].add(-0.01 * row_grads * jax.lax.rsqrt(squares[ids]))
            updates, slots = optimizer.update(grads, slots)
            return (optax.apply_updates(net, updates), table, squares, slots), None
        grads = jax.grad(lambda p: loss_of(p[0], p[1][ids], h, label))((net, table))
        updates, slots = optimizer.update(grads, slots)
        return (*optax.apply_updates((net, table), updates), squares, slots), None

    return step


def run_jax(_peer: str, work: Workload, data: Data, seconds: float) -> float:
    import jax
    import jax.numpy as jnp
    import optax

    def normal(*shape: int) -> Any:
        return data.rng.standard_normal(shape, dtype=np.float32)

    net = [(jnp.array(normal(a, b) / a**0.5), jnp.zeros(b)) for a, b in work.layers]
    table = jnp.array(normal(max(sum(work.tables), 1), max(work.width, 1)) * 0.1)
    sparse = work.optimizer == "adagrad"
    optimizer = optax.adagrad(0.01) if sparse else optax.adam(1e-3)
    state = (net, table, jnp.full_like(table, 0.1), optimizer.init(net if sparse else (net, table)))

    columns = data.x, data.stacked_ids.astype(np.int32), data.y.astype(np.int32)
    stacked = [jnp.array(a).reshape(BATCHES, work.batch, *a.shape[1:]) for a in columns]
    batches = [[a[i] for a in stacked] for i in range(BATCHES)]
    step = jax_step(work, optimizer)
    scan = jax.jit(lambda s, d: jax.lax.scan(step, s, d)[0], donate_argnums=0)
    single = jax.jit(lambda s, d: step(s, d)[0], donate_argnums=0)

    def scanned() -> None:
        nonlocal state
        state = jax.block_until_ready(scan(state, stacked))

    def stepped() -> None:
        nonlocal state
        for batch in batches:
            state = single(state, batch)
        jax.block_until_ready(state)

    # Which of the two is faster depends on the workload.
    return max(best_rate(run_pass, work.rows, seconds) for run_pass in (scanned, stepped))


def tensorflow_batches(work: Workload, data: Data) -> Any:
    import tensorflow as tf

    features = {"x": data.x, **{f"c{i}": data.ids[:, i] for i in range(len(work.tables))}}
    rows = tf.data.Dataset.from_tensor_slices((features, data.y))
    return rows.batch(work.batch).cache().repeat().prefetch(4)


def run_estimator(_peer: str, work: Workload, data: Data, seconds: float) -> float:
    import tensorflow as tf

    stamps: list[float] = []

    class Clock(tf.estimator.SessionRunHook):  # type: ignore[misc]
        def after_run(self, context: Any, _values: Any) -> None:
            stamps.append(time.perf_counter())
            if len(stamps) > 3 * BATCHES and stamps[-1] - stamps[0] > seconds:
                context.request_stop()

    fc = tf.feature_column
    columns = [fc.numeric_column("x", (work.numbers,))]
    for i, size in enumerate(work.tables):
        ids = fc.categorical_column_with_identity(f"c{i}", size)
        columns.append(fc.embedding_column(ids, work.width))
    classes, optimizer = max(work.outputs, 2), work.optimizer.title()
    with tempfile.TemporaryDirectory() as folder:
        estimator = tf.estimator.DNNClassifier(
            work.hidden, columns, folder, n_classes=classes, optimizer=optimizer
        )
        estimator.train(lambda: tensorflow_batches(work, data), [Clock()])
    return max(work.rows / (b - a) for a, b in zip(stamps, stamps[BATCHES:], strict=False))


def keras_model(work: Workload) -> Any:
    import tensorflow as tf

    k = tf.keras
    inputs = {"x": k.Input(work.numbers)}
    parts = [inputs["x"]]
    for i, size in enumerate(work.tables):
        inputs[f"c{i}"] = k.Input((), dtype="int64")
        parts.append(k.layers.Embedding(size, work.width)(inputs[f"c{i}"]))
    h = k.layers.concatenate(parts) if work.tables else parts[0]
    for units in work.hidden:
        h = k.layers.Dense(units, "relu")(h)
    model = k.Model(inputs, k.layers.Dense(work.outputs)(h))
    binary = work.outputs == 1
    loss = k.losses.BinaryCrossentropy if binary else k.losses.SparseCategoricalCrossentropy
    optimizer = getattr(k.optimizers.legacy, work.optimizer.title())()
    model.compile(optimizer, loss(from_logits=True), steps_per_execution=BATCHES)
    return model


def run_keras(peer: str, work: Workload, data: Data, seconds: float) -> float:
    import tensorflow as tf

    if peer == "keras-mirrored":
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        strategy = tf.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"])
    else:
        strategy = tf.distribute.get_strategy()
    with strategy.scope():
        model = keras_model(work)
    stamps: list[float] = []

    class Clock(tf.keras.callbacks.Callback):  # type: ignore[misc]
        def on_train_batch_end(self, *_: Any) -> None:
            stamps.append(time.perf_counter())
            model.stop_training = len(stamps) > 2 and stamps[-1] - stamps[0] > seconds

    batches = tensorflow_batches(work, data)
    model.fit(batches, steps_per_epoch=BATCHES * 10_000, verbose=0, callbacks=[Clock()])
    return max(work.rows / (b - a) for a, b in pairwise(stamps))


def multi_worker_strategy() -> Any:
    import tensorflow as tf

    rank, workers = place()
    if workers == 1:
        return tf.distribute.get_strategy()
    cluster = {"worker": [f"127.0.0.1:{FIRST_PORT + i}" for i in range(workers)]}
    task = {"type": "worker", "index": rank}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
    return tf.distribute.MultiWorkerMirroredStrategy()


def run_multi_worker(_peer: str, work: Workload, data: Data, seconds: float) -> float:
    """A whole pass in one graph, and one stacked table: each table costs two all-gathers a step."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    strategy, k = multi_worker_strategy(), tf.keras
    with strategy.scope():
        dense = [k.layers.Dense(units, "relu") for units in work.hidden]
        net = k.Sequential([k.Input(work.layers[0][0]), *dense, k.layers.Dense(work.outputs)])
        shape = (sum(work.tables), work.width)
        tables = [tf.Variable(tf.random.normal(shape, stddev=0.1))] if work.tables else []
        optimizer = getattr(k.optimizers.legacy, work.optimizer.title())()
    variables = [*net.trainable_variables, *tables]
    # A lookup in the mirrored variable itself would copy the whole table at every step.
    own_tables = [strategy.experimental_local_results(table)[0] for table in tables]
    # As variables, these stay out of the graph.
    columns = [tf.Variable(own_rows(work, a)) for a in (data.x, data.stacked_ids, data.y)]

    def step(h: Any, ids: Any, label: Any) -> None:
        with tf.GradientTape() as tape:
            for table in own_tables:
                h = tf.concat([h, tf.reshape(tf.gather(table, ids), (h.shape[0], -1))], 1)
            out = net(h)
            if work.outputs == 1:
                losses = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(label, h.dtype), out[:, 0])
            else:
                losses = tf.nn.sparse_softmax_cross_entropy_with_logits(label, out)
            loss = tf.reduce_sum(losses) / work.batch
        grads = tape.gradient(loss, [*net.trainable_variables, *own_tables])
        optimizer.apply_gradients(zip(grads, variables, strict=True))

    def run_pass() -> None:
        for i in tf.range(BATCHES):
            strategy.run(step, [tf.gather(column, i) for column in columns])

    def agree(more: bool) -> bool:
        return bool(strategy.reduce("SUM", strategy.run(lambda: tf.constant(float(more))), None))

    return best_rate(tf.function(run_pass), work.rows, seconds, agree)


SERVED = {"chief": [f"127.0.0.1:{FIRST_PORT}"], "ps": [f"127.0.0.1:{FIRST_PORT + 1}"]}


def run_served_graph(_peer: str, work: Workload, data: Data, seconds: float) -> float:
    """Faster than the Estimator: one stacked table, and each distinct id travels once."""
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    server = tf.distribute.Server(SERVED, "chief", 0)
    rows = tf.data.Dataset.from_tensor_slices((data.x, data.stacked_ids, data.y))
    with tf.device(tf.train.replica_device_setter(cluster=SERVED, worker_device="/job:chief")):
        batches = rows.batch(work.batch).cache().repeat().prefetch(4)
        h, ids, label = tf.data.make_one_shot_iterator(batches).get_next()
        table = tf.get_variable("table", (sum(work.tables), work.width), use_resource=True)
        distinct, places = tf.unique(tf.reshape(ids, [-1]))
        found = tf.gather(tf.identity(tf.nn.embedding_lookup(table, distinct)), places)
        h = tf.concat([h, tf.reshape(found, (-1, len(work.tables) * work.width))], 1)
        for units in work.hidden:
            h = tf.layers.dense(h, units, tf.nn.relu)
        loss = tf.losses.sigmoid_cross_entropy(label, tf.layers.dense(h, 1)[:, 0])
        step = tf.train.AdagradOptimizer(0.05).minimize(loss)
    with tf.Session(server.target) as session:
        session.run(tf.global_variables_initializer())
        take_step = session.make_callable(step)

        def run_pass() -> None:
            for _ in range(BATCHES):
                take_step()

        return best_rate(run_pass, work.rows, seconds)


def run_served(peer: str, work: Workload, data: Data, seconds: float) -> float:
    serve = f"import tensorflow as tf; tf.distribute.Server({SERVED}, 'ps', 0).join()"
    os.environ["TF_CONFIG"] = json.dumps({"cluster": SERVED, "task": {"type": "chief", "index": 0}})
    with subprocess.Popen([sys.executable, "-c", serve]) as server:
        try:
            if peer == "tensorflow-ps":
                return run_served_graph(peer, work, data, seconds)
            import tensorflow as tf

            # Only train_and_evaluate would start this.
            _own_server = tf.distribute.Server(SERVED, "chief", 0)
            return run_estimator(peer, work, data, seconds)
        finally:
            server.kill()


DISTRIBUTED = {"torch-ddp": run_ddp, "tensorflow-multi-worker": run_multi_worker}
PEERS = DISTRIBUTED | {
    "estimator": run_estimator,
    "estimator-ps": run_served,
    "tensorflow-ps": run_served,
    "keras": run_keras,
    "keras-mirrored": run_keras,
    "torch": run_torch,
    "torch-compile": run_torch,
    "torch-bf16": run_torch,
    "jax": run_jax,
}


def run_workers(cores: list[int]) -> int:
    """Runs this command again on each core. Only the first worker's figures are printed."""
    workers = []
    for rank, core in enumerate(cores):
        command = ["taskset", "--cpu-list", str(core), sys.executable, *sys.argv]
        env = os.environ | {"PEER_WORKER": f"{rank}/{len(cores)}", "OMP_NUM_THREADS": "1"}
        workers.append(subprocess.Popen(command, env=env, stdout=sys.stderr if rank else None))
    try:
        # The others would wait for ever for one that has failed.
        while None in (codes := [worker.poll() for worker in workers]) and not any(codes):
            time.sleep(0.2)
        return int(any(codes))
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("seconds", type=float, nargs="?", default=4)
    parser.add_argument("--cores", type=int, nargs="+", metavar="CPU", help="one for each worker")
    parser.add_argument("--numbers", type=int, help="in a row, in place of the workload's")
    args = parser.parse_args()
    if bool(args.cores) != (args.peer in DISTRIBUTED):
        parser.error(f"--cores goes with {' and '.join(DISTRIBUTED)}, and only with them")
    if args.cores and "PEER_WORKER" not in os.environ:
        sys.exit(run_workers(args.cores))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    work = WORKLOADS[args.workload]
    work = replace(work, numbers=args.numbers or work.numbers)
    rate = PEERS[args.peer](args.peer, work, Data(work), args.seconds)
    print(f"{args.peer} {args.workload}: {rate * work.flops_per_example / 1e9:.0f} GFLOP/s")
    print(f"{rate:.0f}")


if __name__ == "__main__":
    main()
