"""Packages as Argos Translate makes them."""

import json
import shutil
import zipfile

from zhuyi.models.exporting.ctranslate2 import export_ctranslate2
from zhuyi.models.locate import open_model


def pack(path, converted, sentencepiece, **metadata):
    """`converted` is CTranslate2's own folder."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("top/metadata.json", json.dumps({"package_version": "1.9", **metadata}))
        archive.writestr("top/README.md", "The original model is licensed CC-BY 4.0")
        archive.writestr("top/stanza/resources.json", "{}")
        archive.write(sentencepiece, "top/sentencepiece.model")
        for name in ("model.bin", "config.json", "*_vocabulary.*"):
            for file in converted.glob(name):
                archive.write(file, f"top/model/{file.name}")
    return path


def argos_package(path, model, source, target):
    export_ctranslate2(open_model(model), converted := path.with_suffix(".converted"), "int8")
    settings = json.loads((converted / "config.json").read_text())
    (converted / "config.json").write_text(json.dumps(settings | {"add_source_eos": True}))
    pack(path, converted, converted / "subwords.model", from_code=source, to_code=target)
    shutil.rmtree(converted)
    return path
