#!/usr/bin/env bash
# Trains on Fashion-MNIST, then shows that the number of threads does not change the weights.
source "$(dirname "$0")/common.sh"

data=${FASHION_MNIST:-/usr/share/datasets/fashion-mnist}
models=$BUILD/demo
train=("$BUILD/lockstep" train "$data/train-images-idx3-ubyte.gz" --hidden-units "512,256")

scripts/packages.sh demo
scripts/build.sh
[[ -d $data ]] || die "$data is missing; set FASHION_MNIST to a directory with the four IDX files"
rm -rf "$models" # or the runs of an earlier demo would be resumed
mkdir -p "$models"

printf '\nTraining on 60,000 images of clothing, and testing on 10,000 others.\n\n'
"${train[@]}" --epochs 10 --eval "$data/t10k-images-idx3-ubyte.gz" --model-dir "$models/fashion"

digest_on() {
    "${train[@]}" --steps 200 --threads "$1" --model-dir "$models/threads-$1" --quiet --json |
        sed -En 's/.*"weights_digest": *"([^"]+)".*/\1/p'
}

printf '\nTraining for 200 steps, twice. The digests of the weights:\n'
one=$(digest_on 1)
echo "  1 thread   $one"
three=$(digest_on 3)
echo "  3 threads  $three"
[[ -n $one && $one == "$three" ]] || die "the digests differ"
echo "They match: the weights are the same, bit for bit."
