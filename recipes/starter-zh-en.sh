#!/usr/bin/env bash
# Make the bundled model in WORK/starter. Run it again to resume.
#   recipes/starter-zh-en.sh DATA WORK
set -euo pipefail
here=$(dirname "$0") data=$1 work=$2
corpora=("$data"/zh-en/{tatoeba,python-docs,django-docs,d2l,hf-course,tico19})
stage() { zhuyi train --recipe "$here/starter-zh-en.toml" --data "$data" "$@"; }
shrink() { [[ -d $2 ]] || zhuyi export --model "$1" --format zhuyi --precision float16 --out "$2"; }

# 1. All the corpora.
stage --out "$work/first" --preset tiny --vocab-size 8000 --no-kernels --steps 5200
shrink "$work/first" "$work/first-float16"

# 2. Mostly everyday sentences.
later=(--weight-decay 0.05 --batch-tokens 4096 --valid-every 500)
stage --out "$work/second" --init "$work/first-float16" "${later[@]}" \
  --weights 3 0.01 0.01 0.4 0.8 0.1 --dropout 0.15 --learning-rate 0.006 --minutes 52
shrink "$work/second" "$work/second-float16"

# 3. The same, with half of the everyday sentences joined in twos.
python "$here/join_pairs.py" "${corpora[0]}".{zh,en}.gz "$work/joined.tsv"
stage --out "$work/third" --init "$work/second-float16" "${later[@]}" \
  --source "${corpora[@]/%/.zh.gz}" --target "${corpora[@]/%/.en.gz}" --corpus "$work/joined.tsv" \
  --weights 2 0.02 0.02 0.4 0.8 0.1 0.25 --dropout 0.08 --learning-rate 0.003 --minutes 16.5
shrink "$work/third" "$work/starter"
