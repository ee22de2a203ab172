"""lockstep devices lists what this process may use, and the machine around it."""

import os

from harness import BUILD, Case, main

ALLOWED = sorted(os.sched_getaffinity(0))
HAS_HWLOC = "LS_HAVE_HWLOC" in (BUILD / "compile_commands.json").read_text()
LEVELS = ("packages", "numa_nodes", "cores", "hardware_threads")


def device(index):
    return {"name": f"/job:localhost/replica:0/task:0/device:CPU:{index}", "type": "CPU"}


def on_last_cpu():
    os.sched_setaffinity(0, ALLOWED[-1:])


class Devices(Case):
    def test_one_device_for_each_core_that_training_uses(self):
        threads = self.report("bench census --seconds 0.01")["threads"]
        self.assertLessEqual(threads, len(ALLOWED))
        self.assertEqual(self.report("devices")["devices"], list(map(device, range(threads))))

    def test_affinity_limits_the_devices_and_numbers_start_at_zero(self):
        self.assertEqual(self.report("devices", preexec_fn=on_last_cpu)["devices"], [device(0)])

    def test_instruction_sets(self):
        report = self.report("devices", env={"LOCKSTEP_ISA": ""})
        self.assertEqual(report["isa"], report["usable_isas"][0])
        self.assertEqual(report["usable_isas"][-1], "scalar")
        forced = self.report("devices", env={"LOCKSTEP_ISA": "scalar"})
        self.assertEqual((forced["isa"], forced["usable_isas"]), ("scalar", report["usable_isas"]))
        self.refused("devices", env={"LOCKSTEP_ISA": "mmx"}, code=1, says=["mmx", "scalar"])

    def test_text_names_the_same_devices(self):
        report, done = self.report("devices"), self.lockstep("devices")
        for each in report["devices"]:
            self.assertIn(f"  {each['name']}\n", done.stdout)
        self.assertIn(f"Instruction set: {report['isa']} ", done.stdout)
        self.assertEqual(done.stderr, "")

    def test_usage(self):
        self.assertIn("devices", self.lockstep("--help").stdout)
        self.assertIn("--json", self.lockstep("devices --help").stdout)
        self.refused("devices cpu", code=2, says=["too many"])
        self.refused("devices --epochs 1", code=2, says=["not an option of devices"])

    if HAS_HWLOC:

        def test_affinity_changes_only_what_is_allowed(self):
            whole = self.report("devices")["topology"]
            pinned = self.report("devices", preexec_fn=on_last_cpu)["topology"]
            self.assertEqual(whole["allowed_cpus"], ALLOWED)
            self.assertEqual(pinned["allowed_cpus"], ALLOWED[-1:])
            self.assertEqual(whole["hardware_threads"]["allowed"], len(ALLOWED))
            self.assertEqual(pinned["hardware_threads"]["allowed"], 1)
            for level in LEVELS:
                self.assertEqual(pinned[level]["count"], whole[level]["count"])

        def test_a_known_machine(self):
            machine = "pack:2 numa:2 l3:1(size=8388608) l1d:3(size=32768) core:1 pu:2"
            env = {"HWLOC_SYNTHETIC": machine}
            topology = self.report("devices", env=env)["topology"]
            self.assertEqual([topology[level]["count"] for level in LEVELS], [2, 4, 12, 24])
            self.assertEqual(
                topology["caches"],
                [
                    {"name": "L1d", "bytes": 32 << 10, "count": 12},
                    {"name": "L3", "bytes": 8 << 20, "count": 4},
                ],
            )
            text = self.lockstep("devices", env=env).stdout
            for line in ("allowed CPUs +0-23", "L1d cache +12 of 32 KiB", "L3 cache +4 of 8 MiB"):
                self.assertRegex(text, line + "\n")

    else:

        def test_says_what_to_install(self):
            report = self.report("devices")
            self.assertNotIn("topology", report)
            self.assertIn("libhwloc-dev", report["topology_missing"])
            self.assertIn("libhwloc-dev", self.lockstep("devices").stdout)


if __name__ == "__main__":
    main()
