"""How a plugin is found and what it is told, in installations laid out as pip's are."""

import os
import re
import shutil

from harness import BUILD, main
from plugin import PluginCase, shim

from cluster import free_ports

SHIM, DRIVER = BUILD / "tests/libshim_plugin.so", BUILD / "tests/libcuda_driver.so"
CUDA_12, CUDA_13 = (f"jax_plugins/xla_cuda{n}/xla_cuda_plugin.so" for n in (12, 13))
BENCH = "bench census --seconds 0.001 --iterations-per-loop 1"


def fields(message):
    """Of a protocol buffer that has only varints and bytes, by number."""
    stream, found = iter(message), {}

    def varint(first):
        return first & 127 | varint(next(stream)) << 7 if first > 127 else first

    for first in stream:
        tag, value = varint(first), varint(next(stream))
        found[tag >> 3] = bytes(next(stream) for _ in range(value)) if tag & 7 == 2 else value
    return found


def compile_options(log):
    return fields(bytes.fromhex(re.search(r"shim: compile options (\w+)", log)[1]))


def overridden_flags(log):
    entry = fields(compile_options(log).get(7, b""))
    return {entry[1].decode(): fields(entry[2])[1].decode()} if entry else {}


class Setup(PluginCase):
    def install(self, path, library=SHIM):
        path = self.dir.resolve() / path
        path.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(library, path)

    def among(self, *directories, **more):
        """No plugin is named, and packages are in these directories."""
        where = {"LOCKSTEP_PJRT_PLUGIN": "", "LOCKSTEP_SITE_PACKAGES": ":".join(directories)}
        return shim("tell") | where | more

    def log(self, *options, env):
        job = "train in.csv --label y --model linear --steps 1 --overwrite"
        return self.lockstep(job, *options, env=env).stderr

    def test_the_assigned_device_compiles(self):
        build_options = fields(compile_options(self.log("--device /gpu:2", env=shim("tell")))[3])
        self.assertEqual(build_options.get(1), -1 % 2**64)

    def test_options_have_the_types_that_the_cuda_plugin_wants(self):
        text, whole, wholes, real, flag = "01234"
        wanted = {
            "memory_fraction=1": real,
            "memory_fraction_policy=0.5": text,
            "visible_devices=[0]": wholes,
            "collective_memory_size=4096": whole,
            "allocator=bfc": text,
            "enable_mock_nccl=false": flag,
            "unknown=0.5": real,
        }
        options = [f"--pjrt-option={option}" for option in wanted]
        log = self.log("--device /gpu:0", options, env=shim("tell"))
        for option, kind in wanted.items():
            self.assertIn(f"option {option.split('=')[0]} has type {kind}", log)

    def test_the_first_installed_plugin_serves_only_when_none_is_named(self):
        paths = ["a/libtpu/libtpu.so", f"b/{CUDA_12}", f"b/{CUDA_13}", f"c/{CUDA_12}", "named.so"]
        tpu, _, cuda_13, cuda_12, named = map(self.install, paths)
        for place, env, wanted in [
            ("--device /gpu:0", self.among("", "absent", "a", "b", "c"), cuda_13),
            ("--device /gpu:0", self.among("c", "b"), cuda_12),
            ("--tpu local --single-core", self.among("b", "a"), tpu),
            ("--device /tpu:0", self.among("a", TPU_LIBRARY_PATH=str(named)), named),
            ("--device /gpu:0 --pjrt-plugin named.so", self.among("b"), named),
        ]:
            with self.subTest(place):
                report = self.report(BENCH, place, env=env)
                self.assertEqual(report["accelerator"]["plugin"], str(wanted))
        self.assertNotIn("shim", self.log(env=self.among("a", "b")))
        self.refused(BENCH, "--strategy tpu", env=self.among("a", "b"), code=1, says=["no TPU"])

    def test_cuda_is_found_beside_the_plugin(self):
        for plugin, compiler, library in [
            (CUDA_12, "cuda_nvcc", "cuda_nvrtc/lib/libnvrtc.so.12"),
            (CUDA_13, "cu13", "cu13/lib/libcublas.so.13"),
        ]:
            link = self.dir / f"{compiler}.so"
            link.symlink_to(self.install(f"site/{plugin}"))
            assembler = self.install(f"site/nvidia/{compiler}/bin/ptxas")
            loaded = self.install(f"site/nvidia/{library}", DRIVER)
            env = self.among(LD_DEBUG="files")
            log = self.log("--device /gpu:0 --pjrt-plugin", [link], env=env)
            wanted = {"xla_gpu_cuda_data_dir": str(assembler.parents[1])}
            self.assertEqual(overridden_flags(log), wanted)
            self.assertLess(log.index(f"init: {loaded}"), log.index(f"init: {link.resolve()}"))

    def test_cuda_from_another_directory_or_from_the_user(self):
        """As in a venv that sees the system's packages, and has links to its installer's cache."""
        plugin = self.dir / "venv" / CUDA_13
        plugin.parent.mkdir(parents=True)
        plugin.symlink_to(self.install("cache/1"))
        compiler = self.install("system/nvidia/cu13/bin/ptxas").parents[1]
        # The tests' own flags keep XLA from a compiler that leaks.
        own = os.environ.get("XLA_FLAGS", "") + " --xla_gpu_cuda_data_dir=/own"
        for env, wanted in [
            (self.among("venv", "system"), [str(compiler)]),
            (self.among("venv"), []),
            (self.among("venv", "system", XLA_FLAGS=own), []),
        ]:
            flags = overridden_flags(self.log("--device /gpu:0", env=env))
            self.assertEqual(list(flags.values()), wanted)

    def test_the_cuda_plugin_never_takes_all_memory(self):
        for name, told in [(CUDA_13, True), ("libtpu.so", False)]:
            log = self.log("--single-core --pjrt-plugin", [self.install(name)], env=self.among())
            self.assertEqual("option preallocate" in log, told)

    def hosts_of(self, *tasks):
        """How many hosts the plugin hears of. A task has its GPUs' buses, its environment's list of
        visible devices, and its options."""
        driver = self.install("driver/libcuda.so.1", DRIVER)
        job = "train in.csv --label y --model linear --steps 1 --overwrite --device"
        started = []
        for name, (buses, visible, options) in zip(self.cluster(worker=2), tasks, strict=True):
            env = {"LD_LIBRARY_PATH": str(driver.parent), "DRIVER_BUSES": buses}
            env |= shim() | {"CUDA_VISIBLE_DEVICES": visible}
            started.append(self.task(name, job, *options, env=env))
        for task in started:
            self.finish(task)
        return [int(re.search(r"as one of (\d)", task.log())[1]) for task in started]

    def test_tasks_know_a_shared_gpu_by_its_address(self):
        under_slurm = [("a", "0", ["/gpu:0"]), ("b", "0", ["/gpu:0"])]
        self.assertEqual(self.hosts_of(*under_slurm), [2, 2])
        numbered_twice = [("ab", "0,1", ["/gpu:1"]), ("b", "1", ["/gpu:0"])]
        self.assertEqual(self.hosts_of(*numbered_twice), [1, 1])
        option = ["--pjrt-option", "visible_devices=[2 1]"]
        chosen_by_option = [("abc", "", ["/gpu:0", option]), ("abc", "", ["/gpu:1"])]
        self.assertEqual(self.hosts_of(*chosen_by_option), [1, 1])

    def test_two_slices_train_one_model(self):
        job = f"in.csv {self.job} --steps 5"
        place = f"--tpu 127.0.0.1:{free_ports(1)[0]} --replicas 1"
        slices = {"MEGASCALE_NUM_SLICES": "2", "MEGASCALE_COORDINATOR_ADDRESS": "127.0.0.1:8081"}
        envs = [os.environ | slices | {"MEGASCALE_SLICE_ID": str(i)} for i in range(2)]
        tasks = [self.start("train --model-dir m", job, place, env=env) for env in envs]
        for task in tasks:
            self.assertEqual(task.wait(), 0, task.log())
        self.assertIn("on 2 workers", tasks[0].log())
        self.train("cpu", job)
        self.assert_close(self.logits("m"), self.logits("cpu"))


if __name__ == "__main__":
    main()
