# Shortcuts for scripts/. Everything that they write goes under BUILD.
BUILD ?= build
export BUILD

.PHONY: all parquet pjrt gpu-check deb wheel test test-quick test-full demo bench bench-commands bench-serve bench-http bench-accuracy bench-clicks bench-retrieval bench-python bench-models bench-load bench-buckets bench-large bench-start bench-scaling bench-shards bench-network bench-all-reduce bench-kernels bench-runs format lint clean
.NOTPARALLEL:

all:
	@scripts/build.sh

# Installs DuckDB from conda-forge, and builds with it.
parquet:
	@scripts/duckdb.sh
	@scripts/build.sh -DLOCKSTEP_PARQUET=ON

# Installs PJRT's header and a CPU plugin from PyPI, and builds with TPUs and GPUs.
pjrt:
	@scripts/pjrt.sh
	@scripts/build.sh -DLOCKSTEP_ACCELERATORS=ON

# Packs the accelerator tests and the GPU benchmark, to run on another machine.
gpu-check:
	@scripts/gpu_check.sh pack

deb: all
	@scripts/packages.sh package
	@cpack --config "$(BUILD)/CPackConfig.cmake" -B "$(BUILD)"

# The Python package with the command, and with the libraries that they need.
wheel:
	@scripts/wheel.sh

test:
	@scripts/test.sh

# For the edit cycle: all but the slow tests that tests/CMakeLists.txt lists.
test-quick:
	@scripts/test.sh --label-regex quick

test-full:
	@LOCKSTEP_TEST_FULL=1 FUZZ_SECONDS=600 scripts/stages.sh scripts/test.sh scripts/sanitize.sh scripts/emulate.sh \
	    scripts/cross_compile.sh scripts/gpu_check.sh scripts/fuzz.sh scripts/soak.sh scripts/image.sh scripts/slurm.sh

demo:
	@scripts/demo.sh

# Every command and front, and then training. ARGS go to the second, and leave out the first.
# For example: LOCKSTEP_TEST_DATA=~/data make bench ARGS='--workloads census --peers jax'
bench: all $(if $(ARGS),,bench-commands)
	@scripts/packages.sh bench demo
	@python3 -B bench/compare.py --lockstep "$(BUILD)/lockstep" $(ARGS)

# For example: LOCKSTEP_TEST_DATA=~/data make bench-serve ARGS='--rounds 5'
bench-serve: all
	@scripts/packages.sh bench
	@scripts/pypi.sh
	@cmake --build "$(BUILD)" --target bench_serve
	@python3 -B bench/serve.py --build "$(BUILD)" $(ARGS)

# For example: LOCKSTEP_TEST_DATA=~/data make bench-http ARGS='--connections 1'
bench-http: all
	@bench/http.sh $(ARGS)

# For example: make bench-all-reduce RANKS=4 ARGS=xring
bench-all-reduce:
	@scripts/packages.sh bench-all-reduce
	@scripts/build.sh
	@cmake --build "$(BUILD)" --target bench_all_reduce
	@mpirun.openmpi --allow-run-as-root --oversubscribe -np $(or $(RANKS),2) \
	    "$(BUILD)/bench_all_reduce" $(ARGS)

# For example: LOCKSTEP_TEST_DATA=~/data make bench-runs
bench-runs: all
	@scripts/packages.sh bench demo
	@python3 -B bench/runs.py --lockstep "$(BUILD)/lockstep" $(ARGS)

bench-kernels:
	@scripts/packages.sh bench-kernels
	@scripts/build.sh
	@cmake --build "$(BUILD)" --target bench_kernels
	@OMP_NUM_THREADS=1 "$(BUILD)/bench_kernels"

# For example: make bench-accuracy ARGS='--tables spam DNA'
bench-accuracy: all
	@bench/accuracy.sh $(ARGS)

# For example: LOCKSTEP_TEST_DATA=~/data make bench-clicks ARGS='--tasks criteo --seeds 1'
bench-clicks:
	@bench/python.sh bench/click_models.py $(ARGS)

# For example: make bench-retrieval ARGS='quality ratings.csv'
bench-retrieval: all
	@bench/retrieval.sh $(or $(ARGS),speed)

# For example: LOCKSTEP_TEST_DATA=~/data make bench-python ARGS='--parts fit import'
bench-python:
	@bench/python.sh bench/python_front.py $(ARGS)

# For example: make bench-commands ARGS='--kind sensors --rows 100000'
bench-commands:
	@bench/python.sh bench/everything.py $(ARGS)

# For example: LOCKSTEP_TEST_DATA=~/data make bench-models ARGS='--workloads dlrm --peers jax'
bench-models:
	@bench/python.sh bench/models.py $(ARGS)

bench-load: all
	@scripts/pypi.sh
	@"$(or $(LOCKSTEP_PYPI),$(BUILD)/pypi)/bin/python" bench/load.py $(ARGS)

bench-buckets: all
	@scripts/seaweedfs.sh
	@python3 -B bench/buckets.py $(ARGS)

bench-large: all
	@scripts/pypi.sh
	@"$(or $(LOCKSTEP_PYPI),$(BUILD)/pypi)/bin/python" -B bench/large.py --lockstep "$(BUILD)/lockstep" $(ARGS)

# For example: make bench-start ARGS='--gigabytes 0.2 --alone'
bench-start: all
	@scripts/packages.sh bench
	@scripts/pypi.sh
	@"$(or $(LOCKSTEP_PYPI),$(BUILD)/pypi)/bin/python" -B bench/start.py --lockstep "$(BUILD)/lockstep" $(ARGS)

bench-scaling: all
	@python3 -B bench/scaling.py --lockstep "$(BUILD)/lockstep" $(ARGS)

# For example: make bench-network ARGS=--ddp
bench-network: all
	@scripts/packages.sh bench
	@python3 -B bench/network.py --lockstep "$(BUILD)/lockstep" $(ARGS)

bench-shards: all
	@python3 -B bench/shards.py --lockstep "$(BUILD)/lockstep"

format:
	@scripts/format.sh

lint:
	@scripts/lint.sh

clean:
	@test ! -e "$(BUILD)/CMakeLists.txt" || { echo "BUILD is a source directory" >&2; exit 1; }
	rm -rf -- "$(BUILD)"
