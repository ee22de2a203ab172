#!/usr/bin/env bash
# usage: image.sh [DOCKERFILE]
# Replays the Dockerfile's steps in minimal Debian roots, which needs no container engine. Then it
# trains in the image, and serves there with the arguments of examples/kubernetes/serving.yaml.
source "$(dirname "$0")/common.sh"

dockerfile=${1:-Dockerfile}
((EUID == 0)) || exec sudo --preserve-env "$PWD/scripts/image.sh" "$dockerfile"
PATH=$PATH:/usr/sbin
roots=$(mktemp -d)
trap 'rm -rf --one-file-system "$roots"' EXIT

# The stage so far.
root="" workdir=/ user=0:0 entrypoint=()

# inside WORD...
# Becomes the command, in the stage's root, and so belongs in a subshell.
inside() {
    # shellcheck disable=SC2016
    exec unshare --mount bash -ec '
        for name in dev proc sys; do mount --rbind /$name "$0/$name"; done
        exec chroot --userspec "$1" "$0" env --chdir "${@:2}"
    ' "$root" "$user" "$workdir" --ignore-environment PATH=/usr/sbin:/usr/bin \
        ${http_proxy:+"http_proxy=$http_proxy"} "$@"
}

# Gives a path of the stage as this machine sees it.
outside() {
    if [[ $1 == /* ]]; then echo "$root$1"; else echo "$root$workdir/$1"; fi
}

# step_from debian:RELEASE-slim [AS NAME]
step_from() {
    [[ $1 =~ ^debian:([a-z]+)-slim$ ]] || die "cannot stand in for the image $1"
    local base=$roots/debian-${BASH_REMATCH[1]}
    [[ -d $base ]] || quietly debootstrap --variant=minbase "${BASH_REMATCH[1]}" "$base"
    root=$roots/${3:-image} workdir=/ user=0:0
    cp -a "$base" "$root"
    # An engine would lend its own network.
    cp /etc/hosts /etc/resolv.conf "$root/etc"
    apt-config dump Acquire::http >"$root/etc/apt/apt.conf.d/host"
}

# step_copy [--from=STAGE] SOURCE... DIRECTORY
step_copy() {
    local from=$PWD source to ignored=(--anchored)
    if [[ $1 == --from=* ]]; then
        from=$roots/${1#*=}
        shift
    else
        mapfile -t -O 1 ignored < <(sed 's|^|--exclude=./|' .dockerignore)
    fi
    to=$(outside "${*: -1}")
    mkdir -p "$to"
    for source in "${@:1:$#-1}"; do
        if [[ -d $from/$source ]]; then
            tar -c -C "$from/$source" "${ignored[@]}" . | tar -x --no-same-owner -C "$to"
        else
            cp "$from/$source" "$to"
        fi
    done
}

replay() {
    local instruction rest words
    # shellcheck disable=SC2162 # a backslash joins lines here too
    while read -u 3 instruction rest; do
        read -ra words <<<"$rest"
        case $instruction in
        "" | "#"* | EXPOSE | CMD) continue ;;
        FROM) step_from "${words[@]}" ;;
        COPY) step_copy "${words[@]}" ;;
        RUN) quietly inside sh -c "$rest" ;;
        WORKDIR) workdir=$rest && mkdir -p "$root$workdir" ;;
        USER) user=$rest ;;
        ENTRYPOINT) read -ra entrypoint < <(tr -d '[]",' <<<"$rest") ;;
        *) die "cannot replay $instruction" ;;
        esac
        echo "$instruction ${rest:0:80}"
    done 3<"$dockerfile"
}

# The manifest listens on every address, so this runs in a network that has only loopback.
try_image() {
    local arguments server scored url=https://localhost:8501 secrets=$root/secrets
    ip link set lo up
    seq 200 | awk 'BEGIN { print "x,y" } { print $1 "," ($1 > 100 ? "yes" : "no") }' >"$root/work/rows.csv"
    quietly inside "${entrypoint[@]}" launch --workers 2 -- train rows.csv --label y --model-dir /work/model
    mkdir "$secrets"
    openssl rand -hex 32 >"$secrets/token"
    quietly openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout "$secrets/tls.key" -out "$secrets/tls.crt"
    chmod -R a+rX "$secrets"

    mapfile -t arguments < <(sed -n '/ args:$/,/ ports:$/s/^ *- //p' examples/kubernetes/serving.yaml)
    inside "${entrypoint[@]}" "${arguments[@]}" >"$roots/log" &
    server=$!
    local curl=(curl --silent --show-error --fail --noproxy '*' --max-time 30 --cacert "$secrets/tls.crt")
    scored=$("${curl[@]}" --retry 10 --retry-connrefused --oauth2-bearer "$(<"$secrets/token")" \
        "$url/v1/models/model:predict" --data '{"instances": [190]}') || true
    kill "$server"
    wait "$server" || die "the server did not end cleanly"
    [[ $scored == *'"classes":["yes"]'* ]] || die "the image gave: $scored"
    grep -q '"status":200' "$roots/log" || die "the request was not logged"
    echo "The image has $(du -sxm "$root" | cut -f 1) MiB. It trained and served as user $user."
}

build_and_try() {
    replay
    unshare --net bash -euc "$(declare -p root roots workdir user entrypoint; declare -f); try_image" "$0"
}

scripts/packages.sh bare-root image-replay
attempt build_and_try
((attempt_status == 0))
