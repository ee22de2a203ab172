"""What the comparisons share: the peers and release 0.1, running a program, and writing a table."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASE_COMMIT = "944d4c995c632d0a374c5a849a094c81473c6dd1"  # 0.1
ENVIRONMENTS = {
    "tensorflow": "python=3.11 tensorflow-cpu=2.15 pandas numpy<2 setuptools<80",
    "torch": "python=3.12 pytorch-cpu pandas scikit-learn jaxlib=*=cpu* jax optax",
}


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def output_of(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    if done.returncode != 0:
        sys.exit(f"{done.stderr}'{' '.join(command)}' failed with status {done.returncode}")
    return done.stdout


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lockstep"


def release_build() -> Path:
    """A directory with release 0.1's command and library, built from the repository's history."""
    build = cache_folder() / "releases" / RELEASE_COMMIT
    if (build / "lockstep").exists():
        return build
    note(f"Building release 0.1 in {build}")
    with tempfile.TemporaryDirectory() as folder:
        root, archive = str(Path(__file__).resolve().parent.parent), f"{folder}/source.tar"
        output_of(["git", "-C", root, "archive", "--output", archive, RELEASE_COMMIT])
        output_of(["tar", "-C", folder, "-xf", archive])
        output_of(["cmake", "-S", folder, "-B", f"{folder}/build", "-G", "Ninja"])
        output_of(["cmake", "--build", f"{folder}/build", "-t", "lockstep", "lockstep_shared"])
        build.mkdir(parents=True, exist_ok=True)
        for name in ("liblockstep.so", "lockstep"):
            shutil.copy(f"{folder}/build/{name}", build)
    return build


def python_of(environment: str) -> Path:
    """Installs the environment if it is absent."""
    prefix = cache_folder() / "peers" / environment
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


def offline(command: list[str]) -> list[str]:
    """A peer's command, in a network namespace of its own."""
    words = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-r", "-n"]
    # Workers need loopback. ip is in sbin, which a user's PATH may lack.
    words += ["sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "sh"]
    # These pin OpenBLAS to an older CPU's kernels, which would slow a peer down.
    return [*words, "env", "-u", "OPENBLAS_CORETYPE", "-u", "OPENBLAS_L2_SIZE", *command]


def two_cores() -> list[str]:
    """Two threads of one core would halve every ratio, so this takes one thread of each."""
    cores: dict[str, str] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), str(cpu))
    if len(cores) >= 2:
        return list(cores.values())[:2]
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < 2:
        sys.exit("This comparison needs two cores, and the process may use only one.")
    note("Warning: the only two CPUs are threads of one core.")
    return [str(cpu) for cpu in allowed[:2]]


def cpu_name() -> str:
    """With the family and the model, since a hypervisor may leave little of the name."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    if "model name" not in facts or "cpu family" not in facts:
        return platform.machine()
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"


def markdown(columns: list[str], rows: dict[str, list[str]]) -> str:
    lines = [f"| | {' | '.join(columns)} |", "|---|" + "---:|" * len(columns)]
    return "\n".join(lines + [f"| {name} | {' | '.join(cells)} |" for name, cells in rows.items()])
