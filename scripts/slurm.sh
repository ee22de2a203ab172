#!/usr/bin/env bash
# Trains under Debian's Slurm on two nodes, and compares the weights with those of one process.
# The nodes are namespaces with no way out, and every daemon ends with them. Slurm's packages are
# only unpacked, since installing them would start their services.
source "$(dirname "$0")/common.sh"

((EUID == 0)) || exec sudo --preserve-env "$PWD/scripts/slurm.sh"
[[ -x $BUILD/lockstep ]] || die "build first, with make"
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT

unpack() {
    local packages archive
    mapfile -t packages < <(scripts/packages.sh --list slurm-unpacked)
    cd "$scratch"
    local download=(apt-get -qq -o APT::Sandbox::User=root download "${packages[@]}")
    if ! "${download[@]}" 2>/dev/null; then
        apt-get -qq update || echo "apt-get update failed; trying to download anyway" >&2
        "${download[@]}"
    fi
    for archive in *.deb; do
        dpkg-deb --extract "$archive" root
    done
}

# wait_for WHAT COMMAND...
wait_for() {
    local end=$((SECONDS + 120))
    until "${@:2}"; do
        ((SECONDS < end)) || die "gave up waiting for $1"
        sleep 0.2
    done
}

# become_node NUMBER
# Its own name leads to loopback, as Debian's installer has it.
become_node() {
    hostname "node$1"
    printf '%s\n' "127.0.0.1 localhost" "127.0.1.1 node$1" "192.0.2.$((3 - $1)) node$((3 - $1))" >"hosts$1"
    mount --bind "hosts$1" /etc/hosts
    ip link set lo up
    ip address add "192.0.2.$1/24" dev wire
    ip link set wire up
    mkdir "spool-node$1"
    slurmd-wlm -D -d "$PWD/root/usr/sbin/slurmstepd-wlm" >"slurmd$1.log" 2>&1 &
}

nodes_are_idle() {
    [[ $(sinfo --noheader --states idle --format %D 2>/dev/null) == 2 ]]
}

start_cluster() {
    local plugins
    plugins=$(echo "$PWD"/root/usr/lib/*/slurm-wlm)
    export PATH=$PWD/root/usr/bin:$PWD/root/usr/sbin:$PATH LD_LIBRARY_PATH=$plugins SLURM_CONF=$PWD/slurm.conf
    cat >slurm.conf <<END
ClusterName=lockstep
SlurmctldHost=node1(192.0.2.1)
SlurmUser=root
PluginDir=$plugins
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool-%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
NodeName=node[1-2] NodeAddr=192.0.2.[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
END
    # The machine's control groups are hidden. The plugin for version 2 would look for systemd.
    echo CgroupPlugin=cgroup/v1 >cgroup.conf
    mount -t tmpfs none /sys/fs/cgroup
    mount -t tmpfs none /run
    mkdir /run/munge
    mungekey --create --keyfile munge.key
    munged --foreground --force --key-file munge.key --seed-file munge.seed >munged.log 2>&1 &
    wait_for munged test -S /run/munge/munge.socket.2

    ip netns add node2
    ip link add wire type veth peer name wire netns node2
    ip netns exec node2 unshare --uts bash -euc "$(declare -f become_node); become_node 2"
    become_node 1
    slurmctld-wlm -D >slurmctld.log 2>&1 &
    wait_for "the nodes" nodes_are_idle
}

has_ended() {
    [[ -z $(squeue --noheader --jobs "$1") ]]
}

has_checkpoint() {
    compgen -G "model/checkpoint-*" >/dev/null
}

# fact MODEL KEY
fact() {
    "$BUILD/lockstep" inspect "$1" --json | "$PYTHON" -c "import json, sys; print(json.load(sys.stdin)['$2'])"
}

# A job of three tasks is stopped by a signal, and one of two goes on from there.
try_jobs() {
    # Enough for the workers to divide its parsing.
    awk 'BEGIN { print "x,shop,a,b,c,d,e,f,y"
                 for (i = 0; i < 600000; i++) print i % 997 ",s" i % 41 ",,,,,,," (i % 997 > i % 41 * 20) }' >rows.csv
    local train=("$BUILD/lockstep" train rows.csv --label y --hidden-units 8 --batch-size 256 --threads 1)
    local job steps
    job=$(sbatch --parsable --nodes 2 --ntasks 3 --output stopped.log \
        --wrap "srun ${train[*]@Q} --model-dir model --steps 1000000000 --checkpoint-steps 20")
    wait_for "a checkpoint" has_checkpoint
    scancel --signal TERM "$job"
    wait_for "the job to stop" has_ended "$job"
    steps=$(($(fact model step) + 20))

    job=$(sbatch --parsable --nodes 2 --ntasks 2 --output resumed.log \
        --wrap "srun ${train[*]@Q} --model-dir model --steps $steps")
    wait_for "the second job" has_ended "$job"
    [[ $(scontrol show job "$job") == *JobState=COMPLETED* ]] || die "the second job failed"
    grep -q "3 workers" stopped.log || die "the tasks did not form one cluster"
    grep -q "2 workers" resumed.log || die "the tasks did not form one cluster"

    quietly "${train[@]}" --model-dir alone --steps "$steps"
    [[ $(fact model weights_digest) == "$(fact alone weights_digest)" ]] || die "the weights differ"
    echo "Under $(sinfo --version), $steps steps on two nodes gave the weights of one process."
}

in_namespaces() {
    unpack
    # With no token, the tasks make their secret in the home that they share.
    env --ignore-environment PATH=/usr/sbin:/usr/bin HOME="$scratch" BUILD="$BUILD" PYTHON="$PYTHON" \
        timeout --foreground --signal KILL 600 \
        unshare --pid --fork --kill-child --mount-proc --net --uts --ipc \
        bash -euo pipefail -c "$(declare -f); start_cluster; try_jobs" "$0" && return
    tail -n 20 ./*.log >&2
    return 1
}

scripts/packages.sh slurm
attempt in_namespaces
((attempt_status == 0))
