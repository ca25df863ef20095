#!/usr/bin/env bash
# Trains the bundled models. Usage: general.sh DATA_FOLDER OUTPUT_FOLDER
# The data folder holds speech/SPEAKER/ and noise/KIND/. Run again, it carries on where it stopped.
set -euo pipefail
data=$1 out=$2

train() {
  local model="$out/$2.safetensors"
  [ -e "$model" ] || unhiss train "$1" --speech "$data/speech" --noise "$data/noise" -o "$model" "${@:3}"
}

go_on() { # FROM TO SEED [OPTION]...
  train masknet "$2" --from "$out/$1.safetensors" --seed "$3" --set variety=0.95 "${@:4}"
}

train masknet round-1 --set steps=4064
go_on round-1 round-2 2 --set steps=4664 --set learning_rate=0.0016 --set batch_size=6
go_on round-2 round-3 3 --set steps=4908 --set learning_rate=0.0015 --set batch_size=8
go_on round-3 round-4 4 --set steps=4541 --set learning_rate=0.0014 --set batch_size=8 --set 'snr_db=[-7,20]'
[ -e "$out/mean.safetensors" ] || python "$(dirname "$0")/average.py" "$out"/{mean,round-3,round-4}.safetensors
go_on mean round-5 5 --set steps=3800 --set learning_rate=0.0015 --set batch_size=12 --set 'snr_db=[-5,20]'
go_on round-5 general 6 --set steps=4340 --set learning_rate=0.0014 --set batch_size=12
train gmm-nmf general-nmf --set training_frames=60000
