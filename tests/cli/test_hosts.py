"""Three hosts, as network namespaces on a bridge, each with a disk of its own."""

import contextlib
import itertools
import os
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import DEADLINE, LOCKSTEP
from network import HUB, ip, main_in_namespaces, make_network, remove_network

from cluster import BRIEF, ClusterCase

HOSTS = ["h0", "h1", "h2"]
NO_TOKEN = {"LOCKSTEP_JOB_TOKEN": "", "XDG_CONFIG_HOME": "/run/shared-home"}


def listening(host):
    """The addresses of the host's open ports, TCP and UDP."""
    command = ["ip", "netns", "exec", host, "ss", "-Hltun"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line.split()[4] for line in lines]


class Capture:
    """Every packet between the hosts. The kernel keeps them until they are read."""

    def __init__(self):
        all_protocols, so_rcvbufforce = socket.htons(3), 33
        self.tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, all_protocols)
        self.tap.setsockopt(socket.SOL_SOCKET, so_rcvbufforce, 1 << 28)
        self.tap.setblocking(False)

    def stop(self):
        packets = []
        with self.tap, contextlib.suppress(BlockingIOError):
            while True:
                packets.append(self.tap.recv(1 << 17))
        return b"".join(packets)


def pass_records(source, sink, victim):
    """Passes TLS records on, and changes the last byte of the one with that number."""
    with contextlib.suppress(OSError):
        for number in itertools.count():
            header = source.recv(5, socket.MSG_WAITALL)
            if len(header) < 5:
                break
            size = int.from_bytes(header[3:], "big")
            record = bytearray(header + source.recv(size, socket.MSG_WAITALL))
            record[-1] ^= number == victim
            sink.sendall(record)
        sink.shutdown(socket.SHUT_WR)


def relay(listener, target, victims):
    """Passes on a connection for each victim: a record of the dialler's to change, or None."""
    with contextlib.ExitStack() as sockets, ThreadPoolExecutor(2 * len(victims)) as pool, listener:
        for victim in victims:
            near = sockets.enter_context(listener.accept()[0])
            far = sockets.enter_context(socket.create_connection(target))
            pool.submit(pass_records, near, far, victim)
            pool.submit(pass_records, far, near, None)


class Hosts(ClusterCase):
    def setUp(self):
        super().setUp()
        self.jobs = {"worker": [f"192.0.2.{i + 1}:2222" for i in range(3)]}
        # After a cut, a host's unanswered ARP query would fail the next test's first connection.
        make_network(HOSTS)
        self.addCleanup(remove_network, HOSTS)

    def kernels(self):
        """An instruction set and a program for each host, all different where that can be."""
        usable = [(isa, LOCKSTEP) for isa in self.report("devices")["usable_isas"]]
        for entry in os.environ.get("LOCKSTEP_OTHER_BUILDS", "").split(";"):
            if entry.startswith("avx512=") and len(usable) < 3:
                usable.append(("avx512", (entry.removeprefix("avx512="),)))
        return (usable * 3)[:3]

    def on_host(self, rank, *arguments, isa="", program=LOCKSTEP, env=None, host=None, names=""):
        """Any task but the first gets an empty disk with a copy of the data, and its own IPC."""
        own_disk = 'exec 3<in.csv; mount -t tmpfs none "$PWD"; cd "$PWD"; cat <&3 >in.csv; '
        script = f"mount --bind {names} /etc/hosts; " if names else ""
        script += (own_disk if rank > 0 else "") + 'exec "$@"'
        enter = f"ip netns exec {host or HOSTS[rank]} unshare --mount --ipc --uts sh -ec".split()
        program = (*enter, script, "sh", *program)
        env = {"LOCKSTEP_ISA": isa} | NO_TOKEN | (env or {})
        return self.task(("worker", rank), *arguments, program=program, env=env)

    def test_other_kernels_and_no_shared_disk(self):
        job = f"train in.csv {self.job} --validation 0.2 --model-dir"
        for steps in [9, 20]:
            started = [
                self.on_host(rank, job, "m --steps", steps, isa=isa, program=program)
                for rank, (isa, program) in enumerate(self.kernels())
            ]
            for process in started:
                self.finish(process)
                self.assertNotIn("warning", process.log())
        self.report(job, "alone --steps 20")
        self.assert_same_checkpoint("m", "alone")

    def test_a_cut_link(self):
        started = [self.on_host(rank, self.endless, f"--timeout {BRIEF}") for rank in range(3)]
        self.wait_until(lambda: self.steps("m"), started[0])
        ip("link set to-h2 down")
        for process, lost in zip(started, [2, 2, 0], strict=True):
            self.finish(process, code=1, says=[f"/job:worker/task:{lost}"])
        self.assert_equals_one_process()

    def secrets_on_the_wire(self, env):
        """Resumes from the chief's checkpoint, with its rows, so that all of it has to cross."""
        rows = [[i % 7, 1234.5 + i % 3, f"patient-{i % 5}", i % 2] for i in range(200)]
        self.write("in.csv", rows, ["diagnosis", "salary", "who", "y"])
        job = f"train in.csv --model-dir m {self.job} --input-mode broadcast --steps"
        self.report(job, "1 --overwrite")
        (checkpoint,) = (self.dir / "m").glob("checkpoint-*")
        stored = checkpoint.read_bytes()
        pieces = (stored[at : at + 16] for at in range(len(stored) // 2, len(stored), 64))
        secrets = {
            "weights": [piece for piece in pieces if len(set(piece)) > 12],
            "names": [b"diagnosis", b"salary"],
            "rows": [b"patient-"],
            "tasks": [b"/job:worker", b"lockstep"],
        }
        capture = Capture()
        for process in [self.on_host(rank, job, 9, env=env) for rank in range(3)]:
            self.finish(process)
        seen = capture.stop()
        self.assertGreater(len(seen), 2 * len(stored))
        return {kind for kind, texts in secrets.items() if any(text in seen for text in texts)}

    def test_nothing_crosses_in_clear_unless_asked(self):
        self.assertEqual(self.secrets_on_the_wire({}), set())
        # Which shows that the capture would have found them.
        asked = self.secrets_on_the_wire({"LOCKSTEP_TRANSPORT": "ucx"})
        self.assertLessEqual({"weights", "names", "rows"}, asked)

    def test_every_port_turns_strangers_away(self):
        few_files = ("prlimit", "--nofile=128", *LOCKSTEP)
        started = [self.on_host(rank, self.endless, program=few_files) for rank in range(3)]
        self.wait_until(lambda: self.steps("m"), started[0])
        credulous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        credulous.check_hostname, credulous.verify_mode = False, ssl.CERT_NONE
        for host, address in zip(HOSTS, self.jobs["worker"], strict=True):
            self.assertEqual(listening(host), [address])
            place = tuple(address.split(":"))
            for _ in range(200):
                self.enterContext(socket.create_connection(place))
            with socket.create_connection(place, DEADLINE) as stranger:
                self.assertRaisesRegex(ssl.SSLError, "alert", credulous.wrap_socket, stranger)
        elsewhere = {"XDG_CONFIG_HOME": "/run/another-home"}
        outsider = self.task(
            ("evaluator", 0), self.endless, "--eval in.csv", env=NO_TOKEN | elsewhere
        )
        self.finish(outsider, code=1, says=["another secret", "LOCKSTEP_JOB_TOKEN"])
        step = self.last_step("m")
        self.wait_until(lambda: self.last_step("m") > step, started[0])
        started[0].terminate()
        for process in started:
            self.finish(process, code=143)
        self.assert_equals_one_process()

    def test_a_changed_byte_ends_the_job(self):
        # The first connection has the join and the heartbeats, and the second the gradients.
        for victims in [[3], [None, 400]]:
            self.jobs = {"worker": ["192.0.2.1:2222", "192.0.2.2:2222"]}
            chief = self.on_host(0, self.endless, "--overwrite")
            self.wait_until(lambda: listening("h0"), chief)
            listener = socket.create_server((HUB, 0))
            self.jobs["worker"][0] = f"{HUB}:{listener.getsockname()[1]}"
            between = (listener, ("192.0.2.1", 2222), victims)
            threading.Thread(target=relay, args=between, daemon=True).start()
            self.finish(self.on_host(1, self.endless), code=1, says=["changed on the way"])
            if len(victims) == 1:
                chief.kill()  # it would wait for the task to come again
                chief.wait()
        self.finish(chief, code=1, says=["/job:worker/task:1", "changed on the way"])
        self.assert_equals_one_process()

    def test_a_host_whose_own_name_is_loopback(self):
        for own in range(3):
            lines = [
                f"{'127.0.1.1' if i == own else f'192.0.2.{i + 1}'} node{i}\n" for i in range(3)
            ]
            (self.dir / f"names-h{own}").write_text("".join(lines))
        job = f"train in.csv {self.job} --steps 5 --shard-tables --model-dir"
        self.jobs = {"worker": [f"node{i}:2222" for i in range(3)]}
        launcher = {
            "TF_CONFIG": "",
            "WORLD_SIZE": "3",
            "MASTER_ADDR": "node0",
            "MASTER_PORT": "2222",
        }
        for model, hosts, env in [("named", HOSTS, {}), ("launched", ["h0", "h0", "h1"], launcher)]:
            started = [
                self.on_host(
                    rank,
                    job,
                    model,
                    host=host,
                    names=f"names-{host}",
                    env=env | {"RANK": str(rank)},
                )
                for rank, host in enumerate(hosts)
            ]
            for process in started:
                self.finish(process)
            self.assertEqual(self.last_step(model), 5)


if __name__ == "__main__":
    main_in_namespaces()
