#!/usr/bin/env bash
# The GPU tests, Multi30k, and both benchmarks beside `transformers`, each with a time limit.
#   benchmarks/gpu.sh DATA        (DATA/multi30k holds the corpus)
set -uo pipefail
data=$(realpath "$1") work=$(mktemp -d) status=0
trap 'rm -rf "$work"' EXIT
cd "$(dirname "$0")/.." || exit
text=$data/multi30k/lowercased-tokenized

within() { time timeout "$@" || status=1; }
within 120 pytest --quiet -k "cuda or gpu" tests/engines/test_torch.py tests/training/test_device.py
within 120 python benchmarks/gpu_train.py "$text"/train.{en,de}.gz
within 200 zhuyi train --recipe recipes/multi30k-gpu.toml --data "$data" --out "$work/model"
within 30 zhuyi evaluate --model "$work/model" --tokenize none \
  --source "$text/test_2016_flickr.en.gz" --reference "$text/test_2016_flickr.de.gz"
within 130 python benchmarks/gpu_translate.py "$work/model" "$text"/train.{en,de}.gz
exit $status
