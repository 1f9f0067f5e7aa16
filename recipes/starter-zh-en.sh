#!/usr/bin/env bash
# Train a two-way Chinese and English model in WORK/starter. Run it again to resume.
# Further flags go to `zhuyi train`.
#   recipes/starter-zh-en.sh DATA WORK
set -euo pipefail
here=$(dirname "$0") data=$(realpath "$1") work=$2
mkdir -p "$work"
ln -sfn "$data/zh-en" "$work/zh-en"
python "$here/starter_rules.py" "$data" "$work/rule-made.tsv"
zhuyi train --recipe "$here/starter-zh-en.toml" --data "$work" --out "$work/run" "${@:3}"
zhuyi export --model "$work/run" --format zhuyi --precision float16 --out "$work/starter"
