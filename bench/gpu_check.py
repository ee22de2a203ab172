"""Runs lockstep's accelerator tests on this machine's GPU, and times it beside JAX and PyTorch.

The plugin is the one that this Python's JAX has, unless LOCKSTEP_PJRT_PLUGIN names another. A
failure ends nothing, and the exit status is then 1.
"""

import argparse
import json
import os
import platform
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import metadata
from itertools import pairwise
from pathlib import Path
from typing import Any

from gpu_peers import PEERS
from gpu_stage import Outcome, Stage
from peers import BATCHES, WORKLOADS, Data, Workload
from running import cpu_name, markdown, note

ROOT = Path(__file__).resolve().parents[1]  # of the unpacked archive
BUILD = ROOT / "build"
LARGE_BATCH, MOST_THREADS = 16_384, 16
CORES = len(os.sched_getaffinity(0))
# The peers have no business on the network. running.offline would need iproute2.
OFFLINE = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-r", "-n"]


@dataclass(frozen=True)
class Scale:
    most_rows: int
    large_batch: int
    passes: int
    seconds: float  # for each count of threads


FULL, TRIAL = Scale(8 * LARGE_BATCH, LARGE_BATCH, 64, 1), Scale(2048, 2048, 2, 0.01)


@dataclass(frozen=True)
class Check:
    trial: bool
    offline: list[str]
    plugin: str  # empty if none works

    @property
    def scale(self) -> Scale:
        return TRIAL if self.trial else FULL


def version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"no {package}"


def describe_machine(stage: Stage, trial: bool) -> str:
    """Takes a few steps on the GPU, and gives the plugin that did so."""
    facts = [(ROOT / "version.txt").read_text().strip(), f"{cpu_name()}, {CORES} CPUs"]
    facts += [f"{os.confstr('CS_GNU_LIBC_VERSION')}, Python {platform.python_version()}"]
    facts += [f"{version('jax')}, {version('torch')}"]
    if shutil.which("nvidia-smi"):
        query = "--query-gpu=name,memory.total,driver_version"
        facts += stage.run(["nvidia-smi", query, "--format=csv,noheader"]).output.splitlines()
    words = ["bench", "census", "--device", "/gpu:0", "--seconds", "0.01", "--json"]
    done = stage.run([BUILD / "lockstep", *words], share=1)
    found = json.loads(done.output)["accelerator"] if done.verdict == "ok" else {}
    described = "**{device_kind}**, through {plugin} (PJRT {version})"
    facts += [described.format(**found) if found else "**No plugin works**: see log.txt"]
    if trial:
        facts += ["A trial: the timings are too short to mean anything, and the peers use the CPU"]
    stage.report("\n".join(f"- {fact}" for fact in facts))
    stage.record(machine=facts, trial=trial)
    return str(found.get("plugin", ""))


def list_tests() -> dict[str, tuple[list[object], dict[str, str]]]:
    """Each one's command and environment, with the longest first."""
    tests: dict[str, tuple[list[object], dict[str, str]]] = {
        "pjrt/agreement": ([BUILD / "tests/test_pjrt_agreement"], {})
    }
    for program in sorted(BUILD.glob("tests/test_conformance_*")):
        for group in ("accelerators", "accelerator-clusters"):
            name = f"{group}/{program.name.removeprefix('test_conformance_')}"
            tests[name] = ([program], {"LOCKSTEP_TEST_GROUP": group})
    # These compile hundreds of programs, and run each briefly.
    for _, env in tests.values():
        env["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_gpu_autotune_level=0"
    # The other tests of errors never reach a device.
    for script, wanted in [("accelerator", ""), ("accelerator_errors", "failure|full")]:
        path = ROOT / f"tests/cli/test_{script}.py"
        for name in re.findall(r"def test_(\w+)", path.read_text()):
            if re.search(wanted, name):
                tests[f"{script}/{name}"] = ([sys.executable, path, "-k", f"*.test_{name}"], {})
    return tests


def run_tests(stage: Stage, check: Check) -> None:
    if not check.plugin:
        raise RuntimeError("there is no plugin to test")
    # Under the plugin's own name, the tests' shim is given CUDA as the plugin would be.
    shim = BUILD / "tests/libshim_plugin.so"
    installed = ROOT.joinpath("shim", *Path(check.plugin).parts[1:])
    installed.parent.mkdir(parents=True)
    shim.symlink_to(shim.rename(installed))

    listed = stage.run([BUILD / "lockstep", "devices", "--json", "--pjrt-plugin", check.plugin])
    if listed.verdict != "ok":
        raise RuntimeError("the plugin's devices could not be listed")
    gpus = sum(device["type"] != "CPU" for device in json.loads(listed.output)["devices"])
    shared = {"LOCKSTEP_PJRT_PLUGIN": check.plugin, "LOCKSTEP_TEST_GPUS": str(gpus)}
    shared["LOCKSTEP_TEST_DATA"] = str(ROOT / "data")
    tests = list_tests()

    def run(name: str) -> list[str]:
        command, env = tests[name]
        done = stage.run(command, shared | env, share=1)
        stage.record(test=name, verdict=done.verdict, seconds=done.seconds)
        note(f"{name}: {done.verdict}")
        return [done.verdict, f"{done.seconds:.0f}"]

    with ThreadPoolExecutor(min(max(CORES // 2, 1), 8)) as pool:
        rows = dict(zip(tests, pool.map(run, tests), strict=True))
    stage.report(markdown([f"on {gpus} device{'s' * (gpus > 1)}", "seconds"], rows))


def write_columns(folder: Path, work: Workload, rows: int) -> list[Path]:
    data = Data(replace(work, batch=rows // BATCHES))
    columns: dict[str, Any] = {"x": data.x, "y": data.y}
    columns |= {f"c{i}": ids for i, ids in enumerate(data.ids.T)}
    for name, values in columns.items():
        values.astype("float32", copy=False).tofile(folder / name)
    return [folder / name for name in columns]


def write_job(folder: Path, work: Workload, precision: str, rows: int, passes: int) -> Path:
    columns: list[object] = [{"type": "numeric", "key": "x", "shape": work.numbers}]
    for i, size in enumerate(work.tables):
        ids = {"type": "identity", "key": f"c{i}", "num_buckets": size}
        columns.append({"type": "embedding", "of": ids, "dimension": work.width})
    job = {"label": "y", "dnn_columns": columns, "hidden_units": work.hidden, "dropout": 0}
    job |= {"optimizer": work.optimizer, "learning_rate": 0.001, "average_weights": False}
    job |= {"batch_size": work.batch, "epochs": passes, "precision": precision}
    job |= {"device": "/gpu:0", "model_dir": "model", "save_summary_steps": 0}
    job |= {"iterations_per_loop": rows // work.batch}  # a pass, as in JAX's scan
    (folder / "job.json").write_text(json.dumps(job))
    return folder / "job.json"


def rates_of(output: str, batch: int) -> list[float]:
    """Examples per second in each pass but the first, which warms up."""
    marks = re.findall(r"^step (\d+) (\S+)$", output, re.MULTILINE)
    return [
        batch * (int(step) - int(first)) / (float(end) - float(start))
        for (first, start), (step, end) in pairwise(marks)
    ]


def time_training(
    stage: Stage, check: Check, work: Workload, precision: str, folder: Path
) -> dict[str, tuple[Outcome, list[float]]]:
    """Each program trains on the same rows for as many passes."""
    rows, passes = min(work.rows, check.scale.most_rows), check.scale.passes
    job = write_job(folder, work, precision, rows, passes)
    commands: dict[str, list[object]] = {
        "lockstep": [BUILD / "bench_gpu_train", job, rows, *write_columns(folder, work, rows)]
    }
    options = f"--batch {work.batch} --passes {passes} --precision {precision}".split()
    options += ["--device", "cpu" if check.trial else "cuda"]
    for peer in PEERS:
        script = [sys.executable, ROOT / "bench/gpu_peers.py"]
        commands[peer] = [*check.offline, *script, peer, stage.name, folder, *options]
    # Every start is a first one, with nothing compiled.
    env = {name: str(folder / name) for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")}

    results = {}
    for program, command in commands.items():
        done = stage.run(command, env)
        rates = rates_of(done.output, work.batch) if done.verdict == "ok" else []
        if done.verdict == "ok" and not rates:
            stage.fail(f"{program} showed no progress")
            done = replace(done, verdict="failed")
        results[program] = done, rates
        note(f"{stage.name}, {work.batch} rows, {precision}, {program}: {done.verdict}")
        stage.record(
            program=program,
            batch=work.batch,
            precision=precision,
            examples=rows * passes,
            verdict=done.verdict,
            seconds=done.seconds,
            examples_per_second=[round(rate) for rate in rates],
        )
    return results


def time_workload(stage: Stage, check: Check) -> None:
    work = WORKLOADS[stage.name]
    cases = [(n, kind) for n in (work.batch, check.scale.large_batch) for kind in ("f32", "bf16")]
    if check.trial:  # each batch and each precision once
        cases = [cases[0], cases[-1]]
    speeds: dict[str, list[str]] = {}
    times: dict[str, list[str]] = {}
    for batch, precision in cases:
        with tempfile.TemporaryDirectory() as folder:
            results = time_training(
                stage, check, replace(work, batch=batch), precision, Path(folder)
            )
        name = f"batch {batch:,}, {precision}"
        speeds[name], times[name] = [], []
        for done, rates in results.values():
            speed = f"{statistics.median(rates):,.0f} ({max(rates):,.0f})" if rates else None
            speeds[name].append(speed or done.verdict)
            times[name].append(f"{done.seconds:.1f}" if rates else done.verdict)
        ours, *theirs = (statistics.median(rates or [0]) for _, rates in results.values())
        speeds[name].append(f"{ours / max(theirs):.2f}×" if ours and max(theirs) else "")
    programs = ["lockstep", *PEERS]
    stage.report("Examples per second, in the median pass and (the best):")
    stage.report(markdown([*programs, "against the fastest peer"], speeds))
    stage.report(f"Seconds from start to exit, for {check.scale.passes} passes:")
    stage.report(markdown(programs, times))


def time_threads(stage: Stage, check: Check) -> None:
    rows: dict[str, list[str]] = {}
    alone: dict[str, float] = {}
    for threads in range(1, min(CORES, MOST_THREADS) + 1):
        cells = rows[str(threads)] = []
        for name in ["census"] if check.trial else WORKLOADS:
            options = ["--threads", threads, "--seconds", check.scale.seconds, "--json"]
            done = stage.run([BUILD / "lockstep", "bench", name, *options])
            if done.verdict != "ok":
                cells.append(done.verdict)
                continue
            report = json.loads(done.output)
            stage.record(**report)
            rate = report["median_examples_per_second"]
            if threads == 1:
                alone[name] = rate
            cells.append(
                f"{rate:,.0f}" + (f" ({rate / alone[name]:.1f}×)" if name in alone else "")
            )
    stage.report("Examples per second on so many CPU threads, in the median pass:")
    stage.report(markdown(["census"] if check.trial else list(WORKLOADS), rows))


STAGES: dict[str, Callable[[Stage, Check], None]] = {
    "tests": run_tests,
    **dict.fromkeys(WORKLOADS, time_workload),
    "threads": time_threads,
}


def attempt(stage: Stage, work: Callable[[Stage, Check], None], check: Check) -> bool:
    stage.report(f"## {stage.name}")
    try:
        work(stage, check)
    except Exception as error:
        stage.fail(traceback.format_exc())
        stage.report(f"It stopped early: {error!r}")
    return stage.failures == 0


def has_namespaces() -> bool:
    probe = [*OFFLINE, sys.executable, "-c", ""]
    return bool(shutil.which("unshare")) and subprocess.call(probe) == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 gpu-check.pyz", description=__doc__)
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"any of {', '.join(STAGES)} (default: all)")
    add("--results", type=Path, default="gpu-results", metavar="DIR", help="(default: %(default)s)")
    add("--seconds", type=float, default=480, help="the most for each stage (default: %(default)s)")
    add("--trial", action="store_true", help="try this program: be brief, with peers on the CPU")
    add("--no-unshare", action="store_true", help="let the peers see this machine's network")
    args = parser.parse_args()
    stages = list(dict.fromkeys(args.stages or STAGES))
    if not set(stages) <= set(STAGES):
        parser.error(f"the stages are: {', '.join(STAGES)}")
    if set(stages) & set(WORKLOADS) and not args.no_unshare and not has_namespaces():
        parser.error("the peers cannot be given a network namespace; give --no-unshare")
    args.results.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("LOCKSTEP_SITE_PACKAGES", ":".join(sys.path))
    os.environ["TPU_SKIP_MDS_QUERY"] = "1"
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    first = Stage("machine", args.results, min(args.seconds, 100))
    first.report("## machine")
    plugin = describe_machine(first, args.trial)
    check = Check(args.trial, [] if args.no_unshare else OFFLINE, plugin)
    failed = [first.name] if first.failures else []
    for name in stages:
        if not attempt(Stage(name, args.results, args.seconds), STAGES[name], check):
            failed.append(name)
    first.report(f"Failed, as log.txt shows: {', '.join(failed)}." if failed else "All passed.")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
