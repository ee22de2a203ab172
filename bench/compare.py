"""Measures `lockstep bench` beside its peers, and prints a Markdown table.

A machine's busy spells last tens of seconds, so the programs take turns for several rounds and
each keeps its best pass. The peers are installed from conda-forge on first use.
"""

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
WORKLOADS = ["census", "fashion", "clicks", "wide"]
ENVIRONMENTS = {
    "tensorflow": "python=3.11 tensorflow-cpu=2.15 pandas numpy<2 setuptools<80",
    "torch": "python=3.12 pytorch-cpu pandas scikit-learn jaxlib=*=cpu* jax optax",
}
PEERS = {
    "estimator": "tensorflow",
    "keras": "tensorflow",
    "keras-mirrored": "tensorflow",
    "torch": "torch",
    "torch-compile": "torch",
    "torch-bf16": "torch",
    "jax": "torch",
}
# The workloads are float32, so bfloat16 is not the same work.
DEFAULT_PEERS = [peer for peer in PEERS if peer != "torch-bf16"]


@dataclass
class Result:
    """Our report from each round of a workload, and each peer's best examples per second."""

    reports: list[dict[str, Any]] = field(default_factory=list)
    peers: dict[str, float] = field(default_factory=dict)

    def best(self, key: str) -> float:
        return max(float(report[key]) for report in self.reports)

    def median(self) -> float:
        return statistics.median(float(r["median_examples_per_second"]) for r in self.reports)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def output_of(command: list[str], env: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    if done.returncode != 0:
        sys.exit(f"{done.stderr}'{' '.join(command)}' failed with status {done.returncode}")
    return done.stdout


def python_of(environment: str) -> Path:
    """Installs the environment if it is absent."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / "lockstep" / "peers" / environment
    python = prefix / "bin" / "python"
    if python.exists():
        return python
    if not shutil.which("micromamba"):
        sys.exit(
            "The peers are installed with micromamba, which is not on PATH. Install conda-forge's "
            "package 'micromamba' (it is a single program), then run this again."
        )
    note(f"Installing in {prefix}: {ENVIRONMENTS[environment]}")
    create = ["micromamba", "create", "--yes", "--prefix", str(prefix)]
    create += ["--override-channels", "--channel", "conda-forge"]
    try:
        output_of(create + ENVIRONMENTS[environment].split())
    except BaseException:
        shutil.rmtree(prefix, ignore_errors=True)  # or half an environment would pass for one
        raise
    return python


def run_peer(python: Path, peer: str, workload: str, seconds: float) -> float:
    offline = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-r", "-n"]
    # These pin OpenBLAS to an older CPU's kernels, which would slow a peer down.
    pins = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
    env = {name: value for name, value in os.environ.items() if name not in pins}
    command = [*offline, str(python), str(HERE / "peers.py"), peer, workload, str(seconds)]
    return float(output_of(command, env).split()[-1])


def measure(args: argparse.Namespace) -> dict[str, Result]:
    pythons = {peer: python_of(PEERS[peer]) for peer in args.peers}
    results = {workload: Result() for workload in args.workloads}
    for turn in range(1, args.rounds + 1):
        for workload, result in results.items():
            place = f"round {turn} of {args.rounds}, {workload}"
            ours = [args.lockstep, "bench", workload, "--seconds", str(args.seconds), "--json"]
            result.reports.append(json.loads(output_of(ours)))
            note(f"{place}: lockstep {result.reports[-1]['examples_per_second']:,.0f}")
            for peer, python in pythons.items():
                rate = run_peer(python, peer, workload, args.seconds)
                result.peers[peer] = max(rate, result.peers.get(peer, 0))
                note(f"{place}: {peer} {rate:,.0f}")
    return results


def cpu_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def print_table(results: dict[str, Result], args: argparse.Namespace) -> None:
    columns = list(results.values())
    first = columns[0].reports[0]
    # A probe can only fall short of the true peak, so the highest of the run counts for all.
    peak = max(result.best("peak_gflops") for result in columns)
    rows = {peer: [f"{r.peers[peer]:,.0f}" for r in columns] for peer in args.peers}
    rows["**lockstep**"] = [f"**{r.best('examples_per_second'):,.0f}**" for r in columns]
    rows["lockstep, median pass"] = [f"{r.median():,.0f}" for r in columns]
    if args.peers:
        ratios = [r.best("examples_per_second") / max(r.peers.values()) for r in columns]
        rows["ratio to the fastest peer"] = [f"{ratio:.2f}×" for ratio in ratios]
    rows["share of FMA peak"] = [f"{r.best('gflops') / peak:.0%}" for r in columns]

    print(
        f"{cpu_name()}, threads: {first['threads']}, {first['isa']}, FMA peak {peak:.0f} GFLOP/s."
    )
    print(f"Examples per second, in the best pass of {args.rounds} × {args.seconds:g} s.\n")
    print(f"| | {' | '.join(results)} |")
    print("|---|" + "---:|" * len(results))
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    program = str(HERE.parent / "build" / "lockstep")
    parser.add_argument("--lockstep", default=program, metavar="PATH", help="the program to run")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=DEFAULT_PEERS)
    parser.add_argument("--seconds", type=float, default=3, help="of each turn (default: 3)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each (default: 3)")
    args = parser.parse_args()
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    print_table(measure(args), args)


if __name__ == "__main__":
    main()
