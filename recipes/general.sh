#!/usr/bin/env bash
# Trains the bundled models. Usage, in a clone: general.sh DATA_FOLDER OUTPUT_FOLDER
# The model card says what the data folder holds. Run again, it carries on where it stopped.
# It needs libopencore-amrnb.
set -euo pipefail
data=$(realpath "$1") out=$2 here=$(dirname "$0")

# Two singers are kept out, to test on.
mkdir -p "$out/voices/singing"
ln -sfn "$data/voices/laughter" "$out/voices/laughter"
for singer in "$data"/voices/singing/*; do
  case ${singer##*/} in f9 | m11) ;; *) ln -sfn "$singer" "$out/voices/singing/${singer##*/}" ;; esac
done

resize() { # FROM TO KEY=VALUE...
  [ -e "$out/$2.safetensors" ] || python "$here/resize.py" "$out/$1.safetensors" "$out/$2.safetensors" "${@:3}"
}

go_on() { # FROM TO SEED KEY=VALUE...
  local settings=(variety=1 batch_size=6 "${@:4}")
  [ -e "$out/$2.safetensors" ] || unhiss train masknet --from "$out/$1.safetensors" -o "$out/$2.safetensors" \
    --speech "$data/speech" --speech "$data/speech-full" --speech "$out/voices" \
    --noise "$data/noise" --noise "$data/music" --noise-as-is --rooms "$data/rooms" --seed "$3" "${settings[@]/#/--set=}"
}

# The trunk starts from the weights of version 0.1.0, which this file of that commit trained.
git -C "$here" show f8259b2:core/unhiss/models/weights/general.safetensors >"$out/trunk.safetensors"
resize trunk grown sample_rate=48000 main_band_hz=8000 depth=8 filter_channels=32
go_on grown round-1 1 steps=2500 learning_rate=0.0015
go_on round-1 round-2 3 steps=3100 learning_rate=0.0012 recogniser_weight=1
resize round-2 deeper top_depth=4 room_output=true
go_on deeper round-3 4 steps=3700 learning_rate=0.0012 recogniser_weight=2
go_on round-3 round-4 6 steps=8000 learning_rate=0.001 recogniser_weight=2
resize round-4 gated depth=10 gated=true
go_on gated round-5 8 steps=5500 learning_rate=0.0012 recogniser_weight=2 perceptual_weight=2
resize round-5 wide channels=48 top_depth=6
# Eleven minutes on an H200, and days on a processor.
go_on wide round-6 6 steps=18200 batch_size=24 crop_seconds=4 learning_rate=0.001 weight_decay=0.06 \
  recogniser_weight=2 perceptual_weight=2
go_on round-6 general 14 steps=900 batch_size=8 learning_rate=0.00015 weight_decay=0.06 \
  recogniser_weight=2 perceptual_weight=2 amr=true

resize round-1 pruned depth=6 filter_channels=0 int8=true
go_on pruned fast-1 2 steps=2600 learning_rate=0.001
resize fast-1 fast-room room_output=true
go_on fast-room fast-2 5 steps=1200 learning_rate=0.001 recogniser_weight=2
go_on fast-2 fast-3 7 steps=3600 learning_rate=0.0009 recogniser_weight=2
go_on fast-3 fast 9 steps=1800 learning_rate=0.0007 recogniser_weight=2 perceptual_weight=2

[ -e "$out/general-nmf.safetensors" ] || unhiss train gmm-nmf --speech "$data/speech" --noise "$data/noise" \
  -o "$out/general-nmf.safetensors" --noise-as-is --set training_frames=60000
