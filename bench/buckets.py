"""Times training's reading of a CSV file from a disk, from a bucket, and through a proxy that cuts
connections, and prints their speeds as shares of the first. All must give the same weights.

The bucket is SeaweedFS on loopback, in a network of its own. A real store does not take the
reader's cores, so it and the proxy get one half of the cores and lockstep the other. The sources
take turns, and each keeps its best time.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import load
import loopback_s3
from running import cache_folder, cpu_name, markdown, note, output_of

JOB = ["--label", "word6", "--hidden-units", "8", "--ensemble", "1", "--steps", "20", "--json"]


def train(program: list[str], data: str, port: int) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        variables = loopback_s3.environment(port, Path(folder)) | {"XDG_CACHE_HOME": folder}
        os.environ.clear()
        os.environ.update(variables)
        return json.loads(output_of([*program, "train", data, "--model-dir", f"{folder}/m", *JOB]))


def compare(program: list[str], path: Path, proxy: int, rounds: int) -> dict[str, float]:
    url = f"s3://{loopback_s3.BUCKET}/{path.name}"
    sources = {
        "local file": (str(path), loopback_s3.S3_PORT),
        "bucket": (url, loopback_s3.S3_PORT),
        "bucket, with cuts": (url, proxy),
    }
    seconds = dict.fromkeys(sources, float("inf"))
    digests = set()
    for _ in range(rounds):
        for name, (data, port) in sources.items():
            report = train(program, data, port)
            seconds[name] = min(seconds[name], report["read_seconds"])
            digests.add(report["weights_digest"])
    if len(digests) > 1:
        sys.exit(f"the sources gave different weights: {sorted(digests)}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200, help="of the file")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cut-after", type=float, default=3, help="megabytes of each connection")
    options = parser.parse_args()
    build = Path(os.environ.get("BUILD") or load.ROOT / "build").resolve()
    weed = loopback_s3.find_weed(build)
    if not weed.exists():
        sys.exit(f"{weed} is absent; scripts/seaweedfs.sh installs it")
    loopback_s3.leave_the_network()

    cores = sorted(os.sched_getaffinity(0))
    ours = cores[: max(len(cores) // 2, 1)]
    program = ["taskset", "--cpu-list", ",".join(map(str, ours)), str(build / "lockstep")]
    note("Writing the rows")
    path = load.generate(load.census, "csv", cache_folder() / "load", options.megabytes)
    os.sched_setaffinity(0, cores[len(ours) :] or cores)
    with (
        tempfile.TemporaryDirectory() as folder,
        loopback_s3.seaweedfs(weed, Path(folder)),
        loopback_s3.CuttingProxy(int(options.cut_after * 1e6)) as proxy,
    ):
        if loopback_s3.filer("PUT", path.name, path.read_bytes())[0] != 201:
            sys.exit("SeaweedFS did not take the file")
        seconds = compare(program, path, proxy.port, options.rounds)

    megabytes, local = path.stat().st_size / 1e6, seconds["local file"]
    print(f"{megabytes:.0f} MB of CSV, read by {len(ours)} of {len(cores)} cores of {cpu_name()}.")
    print(f"The proxy made {proxy.cuts // options.rounds} cuts a run. The weights were the same.\n")
    rows = {
        name: [f"{megabytes / each:.0f}", f"{local / each:.0%}"] for name, each in seconds.items()
    }
    print(markdown(["MB/s", "of the local speed"], rows))


if __name__ == "__main__":
    main()
