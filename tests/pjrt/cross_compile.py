"""Every canned model's programs compile for an NVIDIA GPU and for a TPU, with the real plugins.

Neither needs its hardware for that. scripts/cross_compile.sh installs them, and runs this.
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

import clicks
from harness import BUILD, LOCKSTEP, main
from plugin import PluginCase
from pypi import OFFLINE
from sharding import BIG, JOBS, TABLES

WHEELS = Path(os.environ["LOCKSTEP_PLUGIN_WHEELS"])
CUDA = "jax_plugins/xla_cuda12/xla_cuda_plugin.so"
NVCC = WHEELS / "nvidia/cuda_nvcc"
# An A100's published limits, in the text form of XLA's GpuTargetConfigProto.
A100 = """platform_name: "CUDA" device_description_str: "A100" dnn_version_info {major: 9}
gpu_device_info {
  cuda_compute_capability {major: 8} core_count: 108 fpus_per_core: 64 clock_rate_ghz: 1.41
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 166912
  shared_memory_per_core: 167936 l2_cache_size: 41943040
  device_memory_size: 42000000000 memory_bandwidth: 1555000000000
}"""
RUNS = [
    [TABLES, "--model dnn --replicas 1 --dropout 0.1 --batch-norm"],
    [TABLES, "--model dnn --hidden-units 8,4 --ensemble 2 --precision bf16"],
    [TABLES, "--model dnn --hidden-units 8,4 --cores-per-replica 2"],
    [TABLES, "--model dnn --hidden-units 8,4 --cores-per-replica 2 --spmd"],
    ["in.csv --label y --batch-size 50 --model linear"],
    [TABLES, "--model wide-deep --clip-norm 1"],
    ["in.csv --label y --batch-size 50 --hidden-units 5", BIG],
    JOBS["lists"],
    *(["clicks.csv", job] for job in clicks.JOBS),
]


class CrossCompile(PluginCase):
    def compile_all(self, *target, env):
        clicks.write_clicks(self)
        for i, run in enumerate(RUNS):
            data = run[0].split()[0]
            self.train(f"m{i}", *run, f"--strategy tpu --steps 2 --eval {data} --dump-hlo hlo")
        programs = sorted(str(path) for path in (self.dir / "hlo").iterdir())
        self.assertGreater(len(programs), len(RUNS))
        program = [*OFFLINE, str(BUILD / "tests/compile_for")]
        done = self.lockstep([*target, "--", *programs], program=program, env=env)
        self.assertEqual(done.stdout.count("compiled"), len(programs))
        print(f"{len(programs)} programs compiled with {target[0].name}")

    def test_cuda(self):
        """The installation is where XLA would not look by itself, and its ptxas leaves a mark."""
        plugin, assembler = self.dir / CUDA, self.dir / "nvidia/cuda_nvcc/bin/ptxas"
        plugin.parent.mkdir(parents=True)
        plugin.symlink_to(WHEELS / CUDA)
        assembler.parent.mkdir(parents=True)
        assembler.write_text(f'#!/bin/sh\necho "$@" >>used\nexec "{NVCC}/bin/ptxas" "$@"\n')
        assembler.chmod(0o755)
        (assembler.parents[1] / "nvvm").symlink_to(NVCC / "nvvm")
        env = {"XLA_FLAGS": ""}
        self.compile_all(plugin, "cuda", "topology=1x1x4", f"target_config={A100}", env=env)
        self.assertIn("sm_80", (self.dir / "used").read_text())

        # The plugin checks its options' types before it looks for a GPU.
        job = "bench census --device /gpu:0 --pjrt-option memory_fraction=1 --pjrt-plugin"
        program, env = [*OFFLINE, *LOCKSTEP], {"CUDA_VISIBLE_DEVICES": "-1"}
        log = self.lockstep(job, [plugin], program=program, env=env, code=1).stderr
        self.assertIn("No visible GPU devices", log)

    def test_tpu(self):
        env = {"TPU_SKIP_MDS_QUERY": "1", "TPU_LOG_DIR": str(self.dir), "XLA_FLAGS": ""}
        env |= {"TPU_ACCELERATOR_TYPE": "v4-8", "TPU_WORKER_HOSTNAMES": "localhost"}
        self.compile_all(WHEELS / "libtpu/libtpu.so", "v4:2x2x1", env=env)


if __name__ == "__main__":
    main()
