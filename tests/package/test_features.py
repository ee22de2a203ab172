"""The options of the optional features, on a machine that seems to lack all their packages."""

import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = {
    "LOCKSTEP_HWLOC": "libhwloc-dev",
    "LOCKSTEP_NETWORK": "libucx-dev",
    "LOCKSTEP_OBJECT_STORAGE": "libcurl4-openssl-dev",
    "LOCKSTEP_ONNX": "libprotobuf-c-dev",
    "LOCKSTEP_SERVER": "libevent-dev",
    "LOCKSTEP_PARQUET": "libduckdb.so",
    "LOCKSTEP_ACCELERATORS": "pjrt_c_api.h",
}
PKG_CONFIG = """#!/bin/sh
case "$*" in *hwloc* | *ucx* | *protobuf-c* | *libevent* | *libcurl*) exit 1 ;; esac
exec pkg-config "$@"
"""


class Features(unittest.TestCase):
    def setUp(self):
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="lockstep-")))
        (self.dir / "pkg-config").write_text(PKG_CONFIG)
        (self.dir / "pkg-config").chmod(0o755)

    def configure(self, *options, code=0):
        hidden = [f"-DPKG_CONFIG_EXECUTABLE={self.dir}/pkg-config"]
        hidden += ["-Dduckdb_library=OFF", "-Dpjrt_headers=OFF"]
        command = ["cmake", "-S", ROOT, "-B", self.dir / "tree", *hidden, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return " ".join((done.stdout + done.stderr).split())

    def test_auto_goes_without_on_fails_and_off_does_not_ask(self):
        log = self.configure()
        for package in PACKAGES.values():
            self.assertIn(f"no, it needs {package}", log)
        log = self.configure(*(f"-D{option}=ON" for option in PACKAGES), code=1)
        for option, package in PACKAGES.items():
            self.assertIn(f"{option} is ON, but it needs {package}", log)
        log = self.configure(*(f"-D{option}=OFF" for option in PACKAGES))
        for option in PACKAGES:
            self.assertIn(f"no, as {option} is OFF", log)
        self.assertIn("give AUTO, ON or OFF", self.configure("-DLOCKSTEP_ONNX=maybe", code=1))

    def test_one_message_names_all_that_is_required_and_missing(self):
        (self.dir / "pkg-config").write_text(PKG_CONFIG.replace("*hwloc*", "*jansson* | *yaml*"))
        log = self.configure("-DRANDOM123_INCLUDE_DIR=OFF", code=1)
        self.assertIn("apt-get install libjansson-dev libyaml-dev librandom123-dev Call Stack", log)
        self.assertEqual(log.count("CMake Error"), 1)
        log = self.configure("-DSKBUILD=2", "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON", code=1)
        self.assertIn("librandom123-dev python3-dev", log)

    def test_the_defaults_of_an_older_cache_mean_auto(self):
        (self.dir / "tree").mkdir()
        (self.dir / "tree" / "CMakeCache.txt").write_text(
            "//Read Parquet, if DuckDB is installed\nLOCKSTEP_PARQUET:BOOL=ON\n"
            "//Read the topology with hwloc, if it is installed\nLOCKSTEP_HWLOC:BOOL=OFF\n"
            "//Export to ONNX, if protobuf-c and onnx.proto are installed\nLOCKSTEP_ONNX:BOOL=ON\n"
        )
        log = self.configure("-DLOCKSTEP_ONNX=ON", code=1)
        self.assertIn("Parquet: no, it needs libduckdb.so", log)
        self.assertIn("no, as LOCKSTEP_HWLOC is OFF", log)
        self.assertIn("LOCKSTEP_ONNX is ON, but", log)


if __name__ == "__main__":
    unittest.main()
