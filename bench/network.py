"""Times two workers of one core each against one, over shared memory and over encrypted TCP.

The two hosts are network namespaces, which this makes inside one of its own. Not every kernel has
netem, so the delay comes from a relay between two TUN devices. The relay takes CPU time from the
workers, so it is also timed with no delay. The programs take turns, and each keeps its best pass.
"""

import argparse
import fcntl
import json
import os
import secrets
import select
import struct
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from running import cpu_name, markdown, note, output_of, python_of, release_build, two_cores

HERE = Path(__file__).resolve().parent
INSIDE = "LOCKSTEP_BENCH_IN_NAMESPACE"
HOSTS = ["h0", "h1"]
# Each host's interfaces, and the start of their addresses.
NETWORKS = {"lo": "127.0.0", "wire": "192.0.2", "relayed": "198.51.100"}
DELAY = 0.001


def ip(command: str) -> None:
    output_of(["ip", *command.split()])


class Relay:
    """Holds each packet for `delay` seconds."""

    def __init__(self) -> None:
        self.delay = 0.0
        self.ends = [self.open_tun(host) for host in HOSTS]

    @staticmethod
    def open_tun(host: str) -> int:
        tunsetiff, iff_tun, iff_no_pi = 0x400454CA, 0x1, 0x1000
        end = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(end, tunsetiff, struct.pack("16sH22x", b"relayed", iff_tun | iff_no_pi))
        ip(f"link set relayed mtu 65000 txqueuelen 10000 netns {host}")  # few packets, none lost
        return end

    def run(self) -> None:
        held: deque[tuple[float, int, bytes]] = deque()
        while True:
            wait = max(held[0][0] - time.monotonic(), 0) if held else None
            for end in select.select(self.ends, [], [], wait)[0]:
                other = self.ends[1 - self.ends.index(end)]
                held.append((time.monotonic() + self.delay, other, os.read(end, 1 << 16)))
            while held and held[0][0] <= time.monotonic():
                os.write(*held.popleft()[1:])


def make_network() -> Relay:
    output_of(["mount", "-t", "tmpfs", "none", "/run"])
    for host in HOSTS:
        ip(f"netns add {host}")
    ip("-n h0 link add wire type veth peer name wire netns h1")
    relay = Relay()
    for i, host in enumerate(HOSTS):
        for name, prefix in NETWORKS.items():
            if name != "lo":
                ip(f"-n {host} address add {prefix}.{i + 1}/24 dev {name}")
            ip(f"-n {host} link set {name} up")
    threading.Thread(target=relay.run, daemon=True).start()
    return relay


# A worker's command and variables, given all the workers' hosts, its rank and their interface.
Worker = Callable[[list[str], int, str], tuple[list[str], dict[str, str]]]


def ours(program: Path, args: argparse.Namespace) -> Worker:
    command = [str(program), "bench", args.workload, "--threads", "1", "--timeout", "20", "--json"]

    def worker(addresses: list[str], rank: int, _: str) -> tuple[list[str], dict[str, str]]:
        cluster = {"worker": [f"{host}:{2222 + i}" for i, host in enumerate(addresses)]}
        config = {"cluster": cluster, "task": {"type": "worker", "index": rank}}
        return [*command, "--seconds", str(args.seconds)], {"TF_CONFIG": json.dumps(config)}

    return worker


def ddp(python: Path, args: argparse.Namespace) -> Worker:
    command = [str(python), str(HERE / "peers.py"), "torch-ddp", args.workload, str(args.seconds)]
    command += ["--cores", *two_cores()]

    def worker(addresses: list[str], rank: int, interface: str) -> tuple[list[str], dict[str, str]]:
        place = {"PEER_WORKER": f"{rank}/{len(addresses)}", "PEER_LEADER": addresses[0]}
        return command, place | {"GLOO_SOCKET_IFNAME": interface, "OMP_NUM_THREADS": "1"}

    return worker


def run(worker: Worker, relay: Relay, count: int, interface: str, delay: float = 0) -> float:
    relay.delay = delay
    hosts = [0 if interface == "lo" else rank for rank in range(count)]
    addresses = [f"{NETWORKS[interface]}.{host + 1}" for host in hosts]
    processes = []
    for rank, (host, core) in enumerate(zip(hosts, two_cores(), strict=False)):
        command, variables = worker(addresses, rank, interface)
        place = ["ip", "netns", "exec", HOSTS[host], "taskset", "--cpu-list", core]
        processes.append(
            subprocess.Popen(place + command, env=os.environ | variables, stdout=subprocess.PIPE)
        )
    first, *_ = [process.communicate()[0].decode() for process in processes]
    if any(process.returncode for process in processes):
        sys.exit("A worker failed.")
    is_ours = first.startswith("{")
    return float(json.loads(first)["examples_per_second"] if is_ours else first.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep", type=Path, default=HERE.parent / "build/lockstep")
    parser.add_argument("--workload", default="wide")
    parser.add_argument("--ddp", action="store_true", help="add PyTorch DDP, which takes minutes")
    parser.add_argument("--seconds", type=float, default=1, help="of each turn (default: 1)")
    parser.add_argument("--rounds", type=int, default=1, help="turns for each (default: 1)")
    args = parser.parse_args()
    workers = {
        "lockstep": ours(args.lockstep.resolve(), args),
        "release 0.1": ours(release_build() / "lockstep", args),
    } | ({"PyTorch DDP": ddp(python_of("torch"), args)} if args.ddp else {})
    if INSIDE not in os.environ:  # only now, as the above may download
        isolate = ["unshare", "--net", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        own = {INSIDE: "1", "LOCKSTEP_JOB_TOKEN": secrets.token_hex()}
        own["PATH"] = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        os.execvpe("unshare", [*isolate, sys.executable, "-B", *sys.argv], os.environ | own)

    relay = make_network()
    ways = {
        "1 worker": (1, "lo", 0.0),
        "2 on one host": (2, "lo", 0.0),
        "2 hosts": (2, "wire", 0.0),
        "2 hosts, relayed": (2, "relayed", 0.0),
        f"2 hosts, {1e3 * DELAY:g} ms each way": (2, "relayed", DELAY),
    }
    trials = {
        (way, name): partial(run, worker, relay, *how)
        for way, how in ways.items()
        for name, worker in workers.items()
        if name != "release 0.1" or way == "2 on one host"
    }
    best = dict.fromkeys(trials, 0.0)
    for turn in range(1, args.rounds + 1):
        for (way, name), trial in trials.items():
            rate = trial()
            best[way, name] = max(best[way, name], rate)
            note(f"round {turn} of {args.rounds}, {way}: {name} {rate:,.0f}")

    def cell(way: str, name: str) -> str:
        rate, alone = best.get((way, name)), best.get(("1 worker", name))
        return (f"{rate:,.0f}" if rate else "") + (
            f" ({rate / alone:.2f}×)" if rate and alone else ""
        )

    print(f"{cpu_name()}. Examples per second on {args.workload}, and the ratio to one worker.\n")
    print(markdown(list(workers), {way: [cell(way, name) for name in workers] for way in ways}))


if __name__ == "__main__":
    main()
