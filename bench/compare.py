"""Measures training beside release 0.1 and other frameworks, and prints a Markdown table.

Our speed depends on the zeros in the data, so we train on real rows, from fresh weights. That needs
adult/train.csv.gz in LOCKSTEP_TEST_DATA, and Fashion-MNIST. The peers' speed does not, so they get
generated rows of the same shape, and keep their best pass. A machine's busy spells last tens of
seconds, so the programs take turns for several rounds. The peers are installed from conda-forge on
first use, and 0.1 is built from the repository's history. With all workloads and the usual peers,
the table and its chart also go into the docs.

The other comparisons run `lockstep bench`.
--scaling compares one and two one-core workers instead, --servers one worker with one parameter
server, --strategies our own ways of using two cores, --pjrt a plugin with JAX, and --bf16 the two
precisions.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from chart import bar_chart
from running import (
    cpu_name,
    markdown,
    note,
    offline,
    output_of,
    python_of,
    release_build,
    two_cores,
)

HERE = Path(__file__).resolve().parent
WORKLOADS = ["census", "fashion", "clicks", "wide"]
PEERS = {
    "estimator": "tensorflow",
    "keras": "tensorflow",
    "keras-mirrored": "tensorflow",
    "torch": "torch",
    "torch-compile": "torch",
    "torch-bf16": "torch",
    "jax": "torch",
}
# The others are slower, or in bfloat16, which is not the same work.
DEFAULT_PEERS = ["keras", "torch", "jax"]
DISTRIBUTED_PEERS = {"torch-ddp": "torch", "tensorflow-multi-worker": "tensorflow"}
SERVED_PEERS = {"estimator-ps": "tensorflow", "tensorflow-ps": "tensorflow"}

# What to time, by the table's row and column.
Trials = dict[tuple[str, str], Callable[[], float]]


@dataclass(frozen=True)
class Job:
    """Our command, and the arguments of peers.py for the same work, if there are any."""

    words: str
    for_peers: str = ""


PLAIN = "--dropout 0 --no-average-weights --optimizer adam --learning-rate 0.001"
CENSUS = (
    f"train ADULT --label income {PLAIN} --hidden-units 256,128,64"
    " --numeric-encoding standard --embedding-dim 8 --epochs 10"
)
JOBS = {
    "census": Job(CENSUS, "census"),
    "fashion": Job(f"train IMAGES {PLAIN} --hidden-units 512,256 --epochs 3", "fashion"),
    "wide": Job(
        f"train IMAGES {PLAIN} --hidden-units 1024,1024,1024 --batch-size 1024 --epochs 1",
        "wide --numbers 784",
    ),
    "clicks": Job("bench clicks", "clicks"),
    # The peers are spared its dropout, weight decay and moving average.
    "demo": Job("train IMAGES --hidden-units 512,256 --epochs 10", "fashion"),
    "adult": Job("train ADULT --label income --validation 0.1"),
    "gelu": Job(f"{CENSUS} --activation gelu"),
}
OURS, RELEASE = "lockstep", "release 0.1"


@dataclass
class Result:
    """Examples per second in each round, by program."""

    rates: dict[str, list[float]] = field(default_factory=dict)

    def best(self) -> dict[str, float]:
        return {name: max(rates) for name, rates in self.rates.items()}

    def fastest_peer(self) -> float:
        return max((rate for name, rate in self.best().items() if name in PEERS), default=0)

    def is_contender(self, peer: str) -> bool:
        """One that is far behind after its first turn gets no more."""
        return peer not in self.rates or self.best()[peer] > 0.6 * self.fastest_peer()


def run_peer(python: Path, peer: str, workload: str, seconds: float, *options: str) -> float:
    command = [str(python), str(HERE / "peers.py"), peer, workload, str(seconds), *options]
    return float(output_of(offline(command)).split()[-1])


def data_files() -> dict[str, str]:
    fashion = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
    return {
        "ADULT": str(Path(os.environ.get("LOCKSTEP_TEST_DATA", ""), "adult/train.csv.gz")),
        "IMAGES": str(Path(fashion, "train-images-idx3-ubyte.gz")),
    }


def run_job(program: str, job: Job, seconds: float) -> float:
    words = [data_files().get(word, word) for word in job.words.split()]
    with tempfile.TemporaryDirectory() as folder:
        trains = words[0] == "train"
        words += ["--quiet", "--model-dir", folder] if trains else ["--seconds", str(seconds)]
        report = json.loads(output_of([program, *words, "--json"]))
    return float(report["examples_per_second"])


def measure(args: argparse.Namespace) -> dict[str, Result]:
    programs = {OURS: args.lockstep, RELEASE: str(release_build() / "lockstep")}
    pythons = {peer: python_of(PEERS[peer]) for peer in args.peers}
    results = {workload: Result() for workload in args.workloads}
    for turn in range(1, args.rounds + 1):
        of_peers: dict[tuple[str, str], float] = {}
        for workload, result in results.items():
            job = JOBS[workload]
            rates = {name: run_job(path, job, args.seconds) for name, path in programs.items()}
            for peer in filter(result.is_contender, pythons if job.for_peers else []):
                if (peer, job.for_peers) not in of_peers:
                    name, *options = job.for_peers.split()
                    rate = run_peer(pythons[peer], peer, name, args.seconds, *options)
                    of_peers[peer, job.for_peers] = rate
                rates[peer] = of_peers[peer, job.for_peers]
            for name, rate in rates.items():
                result.rates.setdefault(name, []).append(rate)
                note(f"round {turn} of {args.rounds}, {workload}: {name} {rate:,.0f}")
    return results


def speed_table(results: dict[str, Result], args: argparse.Namespace) -> str:
    rows: dict[str, list[str]] = {}
    for result in results.values():
        best, peer = result.best(), result.fastest_peer()
        pairs = zip(result.rates[OURS], result.rates[RELEASE], strict=True)
        cells = {name: f"{best[name]:,.0f}" if name in best else "" for name in args.peers} | {
            RELEASE: f"{best[RELEASE]:,.0f}",
            f"**{OURS}**": f"**{best[OURS]:,.0f}**",
            f"{OURS}, median round": f"{statistics.median(result.rates[OURS]):,.0f}",
            "ratio to 0.1": f"{best[OURS] / best[RELEASE]:.2f}×",
            "ratio to 0.1, median round": f"{statistics.median(a / b for a, b in pairs):.2f}×",
            "ratio to the fastest peer": f"{best[OURS] / peer:.2f}×" if peer else "",
        }
        for name, cell in cells.items():
            rows.setdefault(name, []).append(cell)
    ours = json.loads(output_of([args.lockstep, "bench", "census", "--seconds", "0.01", "--json"]))
    return (
        f"{cpu_name()}, {ours['threads']} threads, {ours['isa']}.\n"
        f"Examples per second, in the best of {args.rounds} rounds.\n\n"
    ) + markdown(list(results), {name: cells for name, cells in rows.items() if any(cells)})


def publish(table: str, results: dict[str, Result]) -> None:
    page, start, end = HERE.parent / "docs/performance.md", "<!-- make bench -->", "<!-- end -->"
    before, rest = page.read_text().split(start)
    page.write_text(f"{before}{start}\n{table}\n{rest[rest.index(end) :]}")
    groups = {workload: results[workload].best() for workload in WORKLOADS}
    page.with_name("speed.svg").write_text(
        bar_chart(f"Examples per second on {cpu_name()}", groups)
    )
    note(f"Wrote the table in {page}, and the chart beside it.")


def run_ours(args: argparse.Namespace, cores: list[str], words: str) -> float:
    command = ["taskset", "--cpu-list", ",".join(cores), args.lockstep, *words.split()]
    report = json.loads(output_of([*command, "--seconds", str(args.seconds), "--json"]))
    return float(report["examples_per_second"])


def best_of_rounds(trials: Trials, args: argparse.Namespace) -> dict[tuple[str, str], float]:
    best = dict.fromkeys(trials, 0.0)
    for turn in range(1, args.rounds + 1):
        for (row, column), trial in trials.items():
            rate = trial()
            best[row, column] = max(rate, best[row, column])
            note(f"round {turn} of {args.rounds}, {column}: {row} {rate:,.0f}")
    print(f"{cpu_name()}.")
    print(f"Examples per second, in the best pass of {args.rounds} × {args.seconds:g} s.\n")
    return best


def compare_scaling(args: argparse.Namespace) -> None:
    cores = two_cores()
    pythons = {peer: python_of(DISTRIBUTED_PEERS[peer]) for peer in args.peers}
    trials: Trials = {}
    for workload in args.workloads:
        for count, launch in ((1, ""), (2, "launch --workers 2 --")):
            column, own = f"{workload}, {count} worker{'s' * (count > 1)}", cores[:count]
            for peer, python in pythons.items():
                trials[peer, column] = partial(
                    run_peer, python, peer, workload, args.seconds, "--cores", *own
                )
            words = f"{launch} bench {workload} --threads 1"
            trials["lockstep", column] = partial(run_ours, args, own, words)
    best = best_of_rounds(trials, args)

    columns: list[str] = []
    rows: dict[str, list[str]] = {name: [] for name in [*pythons, "lockstep"]}
    for workload in args.workloads:
        columns += [f"{workload}, 1 worker", f"{workload}, 2 workers", "ratio"]
        for name, cells in rows.items():
            one, two = best[name, columns[-3]], best[name, columns[-2]]
            cells += [f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}×"]
    print(markdown(columns, rows))


def best_beside_peers(
    args: argparse.Namespace, commands: dict[str, str]
) -> dict[tuple[str, str], float]:
    """Gives the peers and each of our commands the same two cores. A {} stands for the workload."""
    cores = two_cores()
    os.sched_setaffinity(0, map(int, cores))
    trials: Trials = {}
    for workload in args.workloads:
        for peer in args.peers:
            python = python_of((PEERS | SERVED_PEERS)[peer])
            trials[peer, workload] = partial(run_peer, python, peer, workload, args.seconds)
        for name, words in commands.items():
            trials[name, workload] = partial(run_ours, args, cores, words.format(workload))
    return best_of_rounds(trials, args)


def rate_rows(best: dict[tuple[str, str], float]) -> dict[str, list[str]]:
    rows: dict[str, list[str]] = {}
    for (name, _), rate in best.items():
        rows.setdefault(name, []).append(f"{rate:,.0f}")
    return rows


def compare_servers(args: argparse.Namespace) -> None:
    args.workloads = ["clicks"]
    # As in the peers, the worker may use both cores.
    words = "launch --workers 1 --ps 1 -- bench {} --threads 2"
    best = best_beside_peers(args, {"lockstep": words})
    ours = best["lockstep", "clicks"]
    rows = {name: [f"{rate:,.0f}", f"{ours / rate:.2f}×"] for (name, _), rate in best.items()}
    print(markdown(["clicks", "our speed"], rows))


def compare_strategies(args: argparse.Namespace) -> None:
    cores = two_cores()
    ways = {"1 core": (cores[:1], "--threads 1")}
    ratios = {}
    for packing, option in (("", ""), (", unpacked", "--no-packed-variables")):
        two, eight = (f"2 cores, {replicas} replicas{packing}" for replicas in (2, 8))
        ways[two] = (cores, f"--strategy mirrored --replicas 2 --threads 2 {option}")
        ways[eight] = (cores, f"--strategy mirrored --replicas 8 --threads 2 {option}")
        ratios[f"2 cores / 1 core{packing}"] = (two, "1 core")
        ratios[f"8 replicas / 2 replicas{packing}"] = (eight, two)
    trials: Trials = {
        (way, workload): partial(run_ours, args, own, f"bench {workload} {options}")
        for workload in args.workloads
        for way, (own, options) in ways.items()
    }
    best = best_of_rounds(trials, args)

    rows = rate_rows(best)
    for name, (over, under) in ratios.items():
        rows[name] = [f"{best[over, w] / best[under, w]:.2f}×" for w in args.workloads]
    print(markdown(args.workloads, rows))


def compare_pjrt(args: argparse.Namespace) -> None:
    plugin = Path(args.lockstep).parent / "pjrt" / "xla_cpu_pjrt.so"
    os.environ.setdefault("LOCKSTEP_PJRT_PLUGIN", str(plugin))
    options = [f"--iterations-per-loop {steps}" for steps in (1, 2, 8, 32)]
    loops = {f"`{option}`": f"bench {{}} --single-core {option}" for option in options}
    best = best_beside_peers(args, loops)
    rows = rate_rows(best)
    for peer in args.peers:
        shares = [max(best[name, w] for name in loops) / best[peer, w] for w in args.workloads]
        rows[f"the best loop, against {peer}"] = [f"{share:.0%}" for share in shares]
    print(markdown(args.workloads, rows))


def compare_precisions(args: argparse.Namespace) -> None:
    commands = {precision: f"bench {{}} --precision {precision}" for precision in ("f32", "bf16")}
    best = best_beside_peers(args, commands)
    rows = rate_rows(best)
    rows["bf16 / f32"] = [f"{best['bf16', w] / best['f32', w]:.2f}×" for w in args.workloads]
    print(markdown(args.workloads, rows))


def compare_peers(args: argparse.Namespace) -> None:
    for word, path in data_files().items():
        if any(word in JOBS[name].words for name in args.workloads) and not Path(path).exists():
            sys.exit(f"{path} is missing; set LOCKSTEP_TEST_DATA and FASHION_MNIST")
    results = measure(args)
    table = speed_table(results, args)
    print(table)
    if args.workloads == list(JOBS) and args.peers == DEFAULT_PEERS:
        publish(table, results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    program = str(HERE.parent / "build" / "lockstep")
    parser.add_argument("--lockstep", default=program, metavar="PATH", help="the program to run")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--scaling", action="store_true", help="1 and 2 workers: wide and clicks")
    mode.add_argument("--servers", action="store_true", help="a worker and a server: clicks")
    mode.add_argument("--strategies", action="store_true", help="replicas: fashion and clicks")
    mode.add_argument("--pjrt", action="store_true", help="the CPU plugin: census and fashion")
    mode.add_argument("--bf16", action="store_true", help="bf16 beside float32: all workloads")
    parser.add_argument("--workloads", nargs="+", choices=JOBS)
    parser.add_argument("--peers", nargs="*", choices=PEERS | DISTRIBUTED_PEERS | SERVED_PEERS)
    parser.add_argument("--seconds", type=float, default=3, help="of each turn (default: 3)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each (default: 3)")
    args = parser.parse_args()
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")

    compare, workloads, allowed, peers = compare_peers, list(JOBS), PEERS, DEFAULT_PEERS
    if args.scaling:
        compare, workloads = compare_scaling, ["wide", "clicks"]
        allowed, peers = DISTRIBUTED_PEERS, list(DISTRIBUTED_PEERS)
    elif args.servers:
        compare, workloads = compare_servers, ["clicks"]
        allowed, peers = SERVED_PEERS, list(SERVED_PEERS)
    elif args.pjrt:
        compare, workloads, peers = compare_pjrt, ["census", "fashion"], ["jax"]
    elif args.bf16:
        compare, workloads, peers = compare_precisions, WORKLOADS, ["torch-bf16"]
    elif args.strategies:
        compare, workloads, allowed, peers = compare_strategies, ["fashion", "clicks"], {}, []
    args.workloads = list(dict.fromkeys(args.workloads or workloads))
    args.peers = peers if args.peers is None else args.peers
    if not set(args.peers) <= set(allowed):
        parser.error(f"the peers of this comparison are: {', '.join(allowed) or 'none'}")
    if compare is not compare_peers and not set(args.workloads) <= set(WORKLOADS):
        parser.error(f"the workloads of this comparison are: {', '.join(WORKLOADS)}")
    compare(args)


if __name__ == "__main__":
    main()
