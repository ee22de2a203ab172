"""usage: model_peers.py torch|torch-compile|jax WORKLOAD ROWS.npz SECONDS

Trains a workload of models.py in another framework, and prints its examples per second. The rows
are numeric and in memory, so reading them is free. Never slow a peer down.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np
from model_shapes import (
    BATCH,
    BOTTOM,
    CROSSES,
    FIELDS,
    HEADS,
    HISTORY,
    IDS,
    ITEM_WIDTH,
    ITEMS,
    NUMBERS,
    TOP,
    WIDTH,
)
from peers import best_rate

JOINED = NUMBERS + FIELDS * WIDTH
PAIRS = np.tril_indices(FIELDS + 1, -1)
PAIR_PLACES = PAIRS[0] * (FIELDS + 1) + PAIRS[1]
# The inputs and outputs of each workload's dense layers.
LAYERS = {
    "convolution": [(7 * 7 * 64, 1024), (1024, 10)],
    "attention": [
        (ITEM_WIDTH, 3 * ITEM_WIDTH),
        (ITEM_WIDTH, ITEM_WIDTH),
        *pairwise([ITEM_WIDTH, 4 * ITEM_WIDTH, ITEM_WIDTH, 1]),
    ],
    "dcn": [*[(JOINED, JOINED)] * CROSSES, *pairwise([JOINED, *TOP, 1])],
    "dlrm": [*pairwise([NUMBERS, *BOTTOM]), *pairwise([WIDTH + len(PAIR_PLACES), *TOP, 1])],
}


def stack(layers: list[Any], x: Any, relu: Callable[[Any], Any]) -> Any:
    """A ReLU follows all but the last."""
    for layer in layers[:-1]:
        x = relu(layer(x))
    return layers[-1](x)


def click_logits(name: str, ops: Any, relu: Any, layers: list[Any], x: Any, vectors: Any) -> Any:
    """`ops` is torch or jax.numpy."""
    if name == "dcn":
        first = x = ops.concatenate([x, vectors.reshape(len(x), -1)], axis=1)
        for layer in layers[:CROSSES]:
            x = first * layer(x) + x
        return stack(layers[CROSSES:], x, relu)
    x = relu(stack(layers[: len(BOTTOM)], x, relu))
    vectors = ops.concatenate([x[:, None], vectors], axis=1)
    products = (vectors @ vectors.swapaxes(1, 2)).reshape(len(x), -1)[:, PAIR_PLACES]
    return stack(layers[len(BOTTOM) :], ops.concatenate([x, products], axis=1), relu)


def run_torch(name: str, batches: list[list[Any]], compiles: bool) -> Callable[[], None]:
    torch = import_module("torch")
    nn, functional = torch.nn, torch.nn.functional
    layers = [nn.Linear(*sizes) for sizes in LAYERS[name]]
    filters = [nn.Conv2d(a, b, 5, padding=2) for a, b in ((1, 32), (32, 64))]
    filters = [each.to(memory_format=torch.channels_last) for each in filters]
    norms = [nn.LayerNorm(ITEM_WIDTH) for _ in range(2)]
    positions = nn.Parameter(torch.zeros(HISTORY, ITEM_WIDTH))
    clicks = name in ("dcn", "dlrm")
    table = nn.Embedding(*((FIELDS * IDS, WIDTH) if clicks else (ITEMS, ITEM_WIDTH)), sparse=clicks)
    nn.init.normal_(table.weight, std=table.embedding_dim**-0.5)
    dense = [positions, *nn.ModuleList(layers + filters + norms).parameters()]
    if clicks:
        optimizers = [
            torch.optim.Adagrad(dense, fused=True),
            torch.optim.Adagrad(table.parameters()),
        ]
    else:
        optimizers = [torch.optim.Adam([*dense, table.weight], fused=True)]

    def convolution(x: Any) -> Any:
        x = x.reshape(-1, 28, 28, 1).permute(0, 3, 1, 2)
        for each in filters:
            x = functional.max_pool2d(each(x).relu_(), 2)
        x = layers[0](x.permute(0, 2, 3, 1).flatten(1)).relu_()
        return layers[1](functional.dropout(x, 0.4))

    def attention(mask: Any, x: Any) -> Any:
        x = x + positions
        parts = layers[0](norms[0](x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*parts, mask[:, None, None])
        x = x + layers[1](mixed.transpose(1, 2).flatten(2))
        x = x + stack(layers[2:4], norms[1](x), torch.relu_)
        return layers[4]((x * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True))

    def eager_loss(x: Any, vectors: Any, labels: Any) -> Any:
        if name == "convolution":
            return functional.cross_entropy(convolution(x), labels)
        if name == "attention":
            logits = attention(x, vectors)
        else:
            logits = click_logits(name, torch, torch.relu_, layers, x, vectors)
        return functional.binary_cross_entropy_with_logits(logits[:, 0], labels.float())

    loss_of = torch.compile(eager_loss) if compiles else eager_loss
    tensors = [[torch.tensor(column) for column in batch] for batch in batches]

    def run_pass() -> None:
        for x, ids, labels in tensors:
            loss_of(x, table(ids) if ids.numel() else None, labels).backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()

    return run_pass


def jax_loss(name: str) -> Callable[..., Any]:
    jax, jnp, optax = map(import_module, ("jax", "jax.numpy", "optax"))

    def convolution(net: Any, layers: list[Any], x: Any, key: Any) -> Any:
        x = x.reshape(-1, 28, 28, 1)
        for kernel, bias in net["filters"]:
            axes = ("NHWC", "HWIO", "NHWC")
            x = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=axes)
            rows, side, _, channels = x.shape
            # On a CPU, this is faster than reduce_window.
            x = jax.nn.relu(x + bias).reshape(rows, side // 2, 2, side // 2, 2, channels)
            x = x.max((2, 4))
        x = jax.nn.relu(layers[0](x.reshape(len(x), -1)))
        return layers[1](jnp.where(jax.random.bernoulli(key, 0.6, x.shape), x / 0.6, 0))

    def attention(net: Any, layers: list[Any], mask: Any, x: Any) -> Any:
        def norm(x: Any, which: int) -> Any:
            return jax.nn.standardize(x) * net["norms"][which][0] + net["norms"][which][1]

        x = x + net["positions"]
        parts = layers[0](norm(x, 0)).reshape(len(x), HISTORY, 3, HEADS, -1)
        mixed = jax.nn.dot_product_attention(*jnp.unstack(parts, axis=2), mask=mask[:, None, None])
        x = x + layers[1](mixed.reshape(x.shape))
        x = x + stack(layers[2:4], norm(x, 1), jax.nn.relu)
        return layers[4]((x * mask[:, :, None]).sum(1) / mask.sum(1, keepdims=True))

    def loss_of(net: Any, vectors: Any, x: Any, labels: Any, key: Any) -> Any:
        def layer(kernel: Any, bias: Any) -> Any:
            # XLA's products are faster on matrices.
            return lambda x: (x.reshape(-1, len(kernel)) @ kernel + bias).reshape(*x.shape[:-1], -1)

        layers = [layer(*weights) for weights in net["layers"]]
        if name == "convolution":
            logits = convolution(net, layers, x, key)
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()
        if name == "attention":
            logits = attention(net, layers, x, vectors)
        else:
            logits = click_logits(name, jnp, jax.nn.relu, layers, x, vectors)
        return optax.sigmoid_binary_cross_entropy(logits[:, 0], labels).mean()

    return loss_of


def run_jax(name: str, batches: list[list[Any]]) -> Callable[[], None]:
    jax, jnp, optax = map(import_module, ("jax", "jax.numpy", "optax"))
    random = np.random.default_rng(0)

    def weights(*shape: int) -> tuple[Any, Any]:
        values = random.standard_normal(shape, dtype=np.float32) / np.prod(shape[:-1]) ** 0.5
        return jnp.array(values, jnp.float32), jnp.zeros(shape[-1])

    net: dict[str, Any] = {"layers": [weights(*sizes) for sizes in LAYERS[name]]}
    if name == "convolution":
        net["filters"] = [weights(5, 5, 1, 32), weights(5, 5, 32, 64)]
    if name == "attention":
        net["positions"] = jnp.zeros((HISTORY, ITEM_WIDTH))
        net["norms"] = [(jnp.ones(ITEM_WIDTH), jnp.zeros(ITEM_WIDTH)) for _ in range(2)]
    clicks = name in ("dcn", "dlrm")
    shape = (FIELDS * IDS, WIDTH) if clicks else (ITEMS if name == "attention" else 1, ITEM_WIDTH)
    table = jnp.array(random.standard_normal(shape, dtype=np.float32) / shape[1] ** 0.5)
    optimizer, loss_of = optax.adagrad(0.01) if clicks else optax.adam(1e-3), jax_loss(name)

    def step(state: Any, x: Any, ids: Any, labels: Any) -> Any:
        net, table, squares, slots, key = state
        key, own = jax.random.split(key)
        if clicks:  # touch only the rows looked up
            grads, row_grads = jax.grad(loss_of, (0, 1))(net, table[ids], x, labels, own)
            squares = squares.at[ids].add(row_grads**2)
            table = table.at[ids].add(-0.01 * row_grads * jax.lax.rsqrt(squares[ids]))
            updates, slots = optimizer.update(grads, slots)
            return optax.apply_updates(net, updates), table, squares, slots, key
        grads = jax.grad(lambda p: loss_of(p[0], p[1][ids], x, labels, own))((net, table))
        updates, slots = optimizer.update(grads, slots)
        return *optax.apply_updates((net, table), updates), squares, slots, key

    slots = optimizer.init(net if clicks else (net, table))
    state = net, table, jnp.full_like(table, 0.1), slots, jax.random.key(0)
    compiled = jax.jit(step, donate_argnums=0)
    arrays = [[jnp.array(column) for column in batch] for batch in batches]

    def run_pass() -> None:
        nonlocal state
        for batch in arrays:
            state = compiled(state, *batch)
        jax.block_until_ready(state)

    return run_pass


def main(peer: str, name: str, path: str, seconds: str) -> None:
    steps, size, rows = 8, BATCH[name], np.load(path)
    x, ids, labels = (rows[key][: steps * size] for key in ("x", "ids", "labels"))
    if name == "attention":
        x, ids = ids >= 0, ids.clip(0)
    elif ids.size:  # one stacked table is faster than many
        ids = ids + IDS * np.arange(FIELDS)
    batches = [[a[i : i + size] for a in (x, ids, labels)] for i in range(0, steps * size, size)]
    run = run_jax(name, batches) if peer == "jax" else run_torch(name, batches, peer != "torch")
    print(best_rate(run, steps * size, float(seconds)))


if __name__ == "__main__":
    main(*sys.argv[1:])
