#!/usr/bin/env bash
# Train one stage of a two-way Chinese and English model. Run it again to resume.
#   recipes/starter-zh-en.sh DATA WORK [STAGE] [flags of `zhuyi train`]
# Each stage ends in a usable model, WORK/stage-STAGE, which is all that the next one needs.
# WORK/starter links to the newest.
set -euo pipefail
here=$(dirname "$0") data=$(realpath "$1") work=$2 stage=1
shift 2
if [[ ${1-} =~ ^[1-9][0-9]*$ ]]; then
  stage=$1
  shift
fi

mkdir -p "$work"
ln -sfn "$data/zh-en" "$work/zh-en"
python "$here/starter_rules.py" "$data" "$work"

if ((stage == 1)); then
  python "$here/starter_corpora.py" "$data" "$work"
  # Larger shapes fit in 24 MB, but a few hours of two cores leave them undertrained.
  start=(--preset small --encoder-layers 6 --decoder-layers 4 --d-model 192 --d-ff 768 --heads 4)
  start+=(--vocab-size 10000)
else
  before=$work/stage-$((stage - 1))
  if [[ ! -d $work/start-$stage ]]; then # a stage that resumes keeps its data
    python "$here/starter_corpora.py" "$data" "$work" --model "$before"
    python "$here/starter_vocabulary.py" "$before" "$work/start-$stage"
  fi
  # Each stage back-translates another part of the large files of prose, with the newest model.
  mono=$data/zh-en/mono prose=$work/prose-$stage
  xzcat "$mono"/*.zh.xz | awk "NR % 2 == $stage % 2" >"$prose.zh"
  xzcat "$mono"/wikipedia.en.xz | awk "NR % 3 == $stage % 3" >"$prose.en"
  xzcat "$mono"/{current-events,factbook}.en.xz >>"$prose.en"
  start=(--init "$work/start-$stage" --monolingual "$prose.zh" --monolingual "$prose.en")
fi

# Each stage has its own seed, or it would repeat the batches of the one before.
zhuyi train --recipe "$here/starter-zh-en.toml" --data "$work" --out "$work/run-$stage" \
  --seed "$stage" "${start[@]}" "$@"
trained=$work/run-$stage
if ((stage > 1)); then # the mean of a stage's first and last weights validates better than either
  trained=$work/mean-$stage
  rm -rf "$trained" # the run may have trained on since
  zhuyi average --model "$work/start-$stage" --model "$work/run-$stage"/snapshots/step-* --out "$trained"
fi
zhuyi export --model "$trained" --format zhuyi --precision float16 --out "$work/stage-$stage"
# Several of the corpora are share-alike.
python - "$work/stage-$stage/config.json" <<'END'
import sys
from pathlib import Path

from zhuyi.models.folder import read_json, write_json

config = Path(sys.argv[1])
write_json(config, read_json(config) | {"licence": "cc-by-sa-4.0"})
END
ln -sfn "stage-$stage" "$work/starter"
