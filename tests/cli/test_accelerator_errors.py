"""Whatever goes wrong with an accelerator is said clearly, and the CPU never takes over."""

import resource
from functools import partial

from harness import BUILD, SANITIZE, main, make_rows
from plugin import PluginCase, shim


class Errors(PluginCase):
    def fails(self, *options, code, says, env=None):
        job = f"train in.csv --model-dir m {self.job} --steps 40 --quiet"
        last = self.lockstep(job, *options, code=code, env=env).stderr.splitlines()[-1]
        self.assertTrue(last.startswith("lockstep: "), last)
        for text in says:
            self.assertIn(text, last)

    def test_plugins_that_will_not_do(self):
        none = {"LOCKSTEP_PJRT_PLUGIN": "", "LOCKSTEP_SITE_PACKAGES": ""}
        self.fails("--device /gpu:0", env=none, code=1, says=["xla_cuda_plugin.so", "jax-cuda12"])
        self.fails("--tpu local", env=none, code=1, says=["libtpu.so", "--pjrt-plugin"])
        self.fails("--strategy tpu", env=none, code=1, says=["this machine has no TPU"])
        self.fails("--pjrt-plugin absent.so", code=1, says=["absent.so", "No such file"])
        self.fails("--pjrt-plugin in.csv", code=1, says=["in.csv", "invalid ELF header"])
        library = [str(BUILD / "liblockstep.so")]
        self.fails("--pjrt-plugin", library, code=2, says=["no PJRT plugin"])
        for mode, version in [("old", "0.34"), ("new", "1.")]:
            self.fails("--strategy tpu", env=shim(mode), code=1, says=[f"has version {version}"])
        self.fails("--strategy tpu", env=shim("cut"), code=1, says=["not compile", "--dump-hlo"])
        self.assertEqual(self.steps("m"), [])

    def test_settings_that_do_not_fit(self):
        for options, says in [
            ("--strategy tpu --replicas 5", "need 5 devices, and the plugin has 4"),
            ("--strategy tpu --cores-per-replica 8", "need 8 devices"),
            ("--strategy tpu --num-shards 3", "its 4 devices make 4"),
            ("--strategy tpu --computation-shape 1,1,2", "does not fit"),
            ("--device /gpu:4", "no device /gpu:4"),
            ("--device /gpu:0,/tpu:0", "both GPUs and TPUs"),
            ("--strategy tpu --device /gpu:0", "takes only devices such as /tpu:0"),
            ("--single-core --replicas 2", "one replica on one core"),
            ("--strategy tpu --spmd --packed-variables", "give one of them"),
            ("--strategy tpu --shard-tables", "is for CPUs"),
            ("--strategy tpu --pjrt-option eight", "KEY=VALUE"),
            ("--strategy mirrored --pjrt-plugin x.so", "no effect on the CPU"),
            ("--strategy tpu --pjrt-option cpu_device_count=8.0", "a whole number"),
            ("--device /gpu:0 --pjrt-option memory_fraction=half", "takes a number"),
            ("--device /gpu:0 --pjrt-option visible_devices=0", "a list such as [0 1]"),
            ("--zone z", "is for --strategy tpu"),
            ("--eval-device /job:worker/task:1", "run an evaluator there"),
        ]:
            with self.subTest(options):
                self.fails(options, code=2, says=[says])

    def test_a_failure_on_the_device_leaves_the_last_checkpoint_whole(self):
        place = "--single-core --iterations-per-loop 5 --checkpoint-steps 10"
        self.fails(place, env=shim("break", 3), code=1, says=["could not run the model"])
        self.assertEqual(self.last_step("m"), 10)
        self.assert_no_stray_files("m")
        self.train("m", self.data, self.job, "--steps 40")
        self.train("cpu", self.data, self.job, "--steps 40")
        self.assert_close(self.logits("m"), self.logits("cpu"))

    def test_beside_a_cpu_a_failure_in_any_stage_saves_a_whole_step(self):
        job = "in.csv --label y --hidden-units 4 --batch-size 64 --save-summary-steps 0 --steps"
        for calls in [4, 5]:
            place = f"--model-dir m{calls} --device /gpu:0,/cpu:0"
            self.lockstep("train", job, 40, place, env=shim("break", calls), code=1)
            self.train(f"cpu{calls}", job, self.last_step(f"m{calls}"))
            self.assert_close(self.logits(f"m{calls}"), self.logits(f"cpu{calls}"), 1e-5)

    def test_a_full_device(self):
        """One layer's outputs need 256 GiB, and the process may take 64."""
        if SANITIZE:
            return  # a sanitizer maps terabytes
        self.write("many.csv", make_rows(1 << 16))
        job = "--model-dir m many.csv --label y --single-core --steps 1 --batch-size 65536"
        model = "--hidden-units 1,1048576 --validation 0 --dropout 0"
        # Not the limit on addresses, as CUDA reserves more than it uses.
        limit = partial(resource.setrlimit, resource.RLIMIT_DATA, (64 << 30, 64 << 30))
        log = self.lockstep("train", job, model, preexec_fn=limit, code=1).stderr
        self.assertIn("the device's memory is full, so lower --batch-size", log)
        self.assertEqual(self.steps("m"), [])


if __name__ == "__main__":
    main()
