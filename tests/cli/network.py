"""Hosts as network namespaces on a bridge.

A test of them runs inside new namespaces itself, so nothing of its network outlives it.
"""

import os
import shutil
import subprocess
import sys

from harness import main

INSIDE = "LOCKSTEP_TEST_IN_NAMESPACE"
HUB = "192.0.2.254"  # the test's own address


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def make_network(hosts):
    """Their addresses are 192.0.2.1 and up."""
    ip("link add hub up type bridge")
    ip(f"address add {HUB}/24 dev hub")
    for i, host in enumerate(hosts):
        ip(f"netns add {host}")
        ip(f"link add to-{host} up master hub type veth peer name eth0 netns {host}")
        ip(f"-n {host} address add 192.0.2.{i + 1}/24 dev eth0")
        ip(f"-n {host} link set eth0 up")
        ip(f"-n {host} link set lo up")


def remove_network(hosts):
    for host in hosts:
        ip(f"link delete to-{host}")
        ip(f"netns delete {host}")
    ip("link delete hub")


def main_in_namespaces():
    if INSIDE not in os.environ:
        isolate = ["unshare", "--net", "--mount"]
        if not shutil.which("ip") or subprocess.run([*isolate, "true"]).returncode != 0:
            print("skipped: needs Debian's iproute2, and the right to make namespaces")
            sys.exit(77)
        os.execvpe(
            "unshare", [*isolate, sys.executable, "-B", *sys.argv], os.environ | {INSIDE: "1"}
        )
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
    main()
