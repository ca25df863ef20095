#!/usr/bin/env bash
# Trains the bundled models. Usage: general.sh DATA_FOLDER OUTPUT_FOLDER
# The data folder holds speech/SPEAKER/ and noise/KIND/. Run again, it carries on where it stopped.
set -euo pipefail
data=$1 out=$2

train() {
  local model="$out/$2.safetensors"
  [ -e "$model" ] || unhiss train "$1" --speech "$data/speech" --noise "$data/noise" -o "$model" "${@:3}"
}

train masknet round-1 --set steps=4064
train masknet general --from "$out/round-1.safetensors" --seed 2 \
  --set steps=4664 --set learning_rate=0.0016 --set variety=0.95 --set batch_size=6
train gmm-nmf general-nmf --set training_frames=60000
