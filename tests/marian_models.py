"""Files in Marian's formats, written from its own description of them and not by our exporter."""

import json
import struct

import numpy as np
import yaml

from toy_corpus import sentences
from zhuyi.tokenizing.subwords import SUBWORDS_MODEL, Subwords

SOURCES, TARGETS = zip(*sentences(200), strict=True)
SETTINGS = {
    "type": "transformer", "dim-emb": 16, "enc-depth": 2, "dec-depth": 2, "transformer-heads": 2,
    "transformer-dim-ffn": 24, "transformer-ffn-activation": "relu", "dec-cell": "ssru",
    "transformer-decoder-autoreg": "rnn", "transformer-postprocess": "dan",
}  # fmt: skip
OPUS = SETTINGS | {"transformer-decoder-autoreg": "self-attention", "dec-cell": "gru"}
OPUS |= {"transformer-ffn-activation": "swish"}


def vocabulary(lines):
    """The bytes of a SentencePiece model, and its pieces."""
    learned = Subwords.learn(lines, 400, algorithm="unigram")
    return learned.files()[SUBWORDS_MODEL], learned.target_pieces


def random_tensors(settings, *vocabulary_sizes):
    width, hidden = settings["dim-emb"], settings["transformer-dim-ffn"]
    names = ["Wemb"] if len(vocabulary_sizes) == 1 else ["encoder_Wemb", "decoder_Wemb"]
    shapes = {name: (size, width) for name, size in zip(names, vocabulary_sizes, strict=True)}
    shapes["decoder_ff_logit_out_b"] = (1, vocabulary_sizes[-1])
    square, row = (width, width), (1, width)
    attention = {f"W{x}": square for x in "qkvo"} | {f"b{x}": row for x in "qkvo"}
    attention |= {"Wo_ln_scale": row, "Wo_ln_bias": row}
    norm = {"ffn_ln_scale": row, "ffn_ln_bias": row}
    parts = {
        "self": attention,
        "context": attention,
        "rnn": {"W": square, "Wf": square, "bf": row} | norm,
        "ffn": {"W1": (width, hidden), "b1": (1, hidden), "W2": (hidden, width), "b2": row} | norm,
    }
    first = "rnn" if settings["transformer-decoder-autoreg"] == "rnn" else "self"
    for stack, kinds in (("encoder", ["self", "ffn"]), ("decoder", [first, "context", "ffn"])):
        for layer in range(1, settings[f"{stack[:3]}-depth"] + 1):
            for kind in kinds:
                shapes |= {f"{stack}_l{layer}_{kind}_{n}": s for n, s in parts[kind].items()}
    random = np.random.default_rng(0)
    return {
        name: random.standard_normal(shape, np.float32) * width**-0.5 + name.endswith("scale")
        for name, shape in shapes.items()
    }


def binary(tensors, settings, kind=0x0404):
    """`kind` is the matrices' type. The quantised ones are transposed, unlike the embeddings."""
    items = []
    for name, array in tensors.items():
        if len(array) == 1 or kind == 0x0404:
            items.append((name, 0x0404, array.shape, array.astype("<f4").tobytes()))
            continue
        multiplier = np.float32((127 if kind & 1 else 1024) / np.abs(array).max())
        integers = np.rint((array if "Wemb" in name else array.T) * multiplier)
        data = integers.astype(f"<i{kind & 3}").tobytes() + multiplier.tobytes()
        items.append((name, kind, array.shape, data + bytes(-len(data) % 256)))
    text = yaml.safe_dump(settings).encode() + b"\0"
    items.append(("special:model.yml", 0x0101, (len(text),), text))
    index = struct.pack("<2Q", 1, len(items))
    index += b"".join(struct.pack("<4Q", len(n) + 1, t, len(s), len(d)) for n, t, s, d in items)
    index += b"".join(name.encode() + b"\0" for name, *_ in items)
    index += b"".join(np.array(shape, "<i4").tobytes() for _, _, shape, _ in items)
    padding = -(len(index) + 8) % 256
    return index + struct.pack("<Q", padding) + bytes(padding) + b"".join(i[3] for i in items)


def write_npz(path, tensors, settings, save=np.savez):
    text = np.frombuffer(yaml.safe_dump(settings).encode() + b"\0", np.int8)
    save(path, **tensors, **{"special:model.yml": text})


def shortlist(lists, first=5):
    offsets, ids = np.cumsum([0, *map(len, lists)]), [id_ for each in lists for id_ in each]
    header = struct.pack("<6Q", 0xF11A48D5013417F5, 0, first, 50, len(offsets), len(ids))
    return header + offsets.astype("<u8").tobytes() + np.array(ids, "<u4").tobytes()


def write_firefox(folder, settings=SETTINGS, kind=0x4101, two_vocabularies=False):
    """Returns the tensors."""
    folder.mkdir(exist_ok=True)
    sides = {"srcvocab": SOURCES, "trgvocab": TARGETS} if two_vocabularies else {}
    sizes = []
    for name, lines in (sides or {"vocab": SOURCES + TARGETS}).items():
        content, pieces = vocabulary(lines)
        (folder / f"{name}.ende.spm").write_bytes(content)
        sizes.append(len(pieces))
    tensors = random_tensors(settings, *sizes)
    (folder / "model.ende.intgemm.alphas.bin").write_bytes(binary(tensors, settings, kind))
    lists = [[260 + id_ % 20, 290] for id_ in range(sizes[0])]
    (folder / "lex.50.50.ende.s2t.bin").write_bytes(shortlist(lists))
    return tensors


def write_opus(folder, tags=()):
    """As OPUS-MT's zips unpack. Returns the tensors, and the pieces in the order of their ids."""
    folder.mkdir(exist_ok=True)
    pieces = {"</s>", "<unk>", "no", "null", "1", "'", '"', "\\", *tags}
    for side, lines in (("source", SOURCES), ("target", TARGETS)):
        content, own = vocabulary(lines)
        (folder / f"{side}.spm").write_bytes(content)
        pieces |= set(own)
    pieces = sorted(pieces, key=lambda piece: (piece not in ("</s>", "<unk>"), piece))
    keys = (p if p.isalnum() else json.dumps(p, ensure_ascii=False) for p in pieces)
    table = "\n".join(f"{key}: {id_}" for id_, key in enumerate(keys))
    (folder / "opus.spm32k-spm32k.vocab.yml").write_text(table, "utf-8")
    targets = " ".join(tag[2:-2] for tag in tags) or "deu"
    about = f"* model: transformer\n* source language(s): eng\n* target language(s): {targets}\n"
    (folder / "README.md").write_text(about)
    tensors = random_tensors(OPUS, len(pieces))
    write_npz(
        folder / "opus.spm32k-spm32k.transformer.model1.npz.best-perplexity.npz", tensors, OPUS
    )
    return tensors, pieces


def reference_log_probs(tensors, settings, source, target):
    """Marian's model in its own names, a position at a time where it is recurrent."""
    width, heads = settings["dim-emb"], settings["transformer-heads"]

    def softmax(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    def affine(x, name, suffix):
        return x @ tensors[f"{name}_W{suffix}"] + tensors[f"{name}_b{suffix}"]

    def normed(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * tensors[f"{name}_ln_scale"] + tensors[f"{name}_ln_bias"]

    def attend(x, memory, name, mask=0):
        q, k, v = (
            affine(each, name, letter).reshape(len(each), heads, -1).swapaxes(0, 1)
            for each, letter in zip((x, memory, memory), "qkv", strict=True)
        )
        joined = (softmax(q @ k.mT / np.sqrt(width / heads) + mask) @ v).swapaxes(0, 1)
        return normed(x + affine(joined.reshape(x.shape), name, "o"), f"{name}_Wo")

    def feed_forward(x, name):
        h = affine(x, name, "1")
        is_relu = settings["transformer-ffn-activation"] == "relu"
        h = h.clip(0) if is_relu else h / (1 + np.exp(-h))
        return normed(x + affine(h, name, "2"), f"{name}_ffn")

    def ssru(x, name):
        states = [0]
        for row in x[:, None]:
            gate = 1 / (1 + np.exp(-affine(row, name, "f")))
            states.append(gate * states[-1] + (1 - gate) * (row @ tensors[f"{name}_W"]))
        return normed(x + np.concatenate(states[1:]).clip(0), f"{name}_ffn")

    def placed(vectors):
        frequencies = 1e-4 ** (np.arange(width // 2) / (width // 2 - 1))
        angles = np.arange(len(vectors))[:, None] * frequencies
        return vectors * np.sqrt(width) + np.hstack([np.sin(angles), np.cos(angles)])

    inputs, outputs = (
        tensors.get(f"{s}_Wemb", tensors.get("Wemb")) for s in ("encoder", "decoder")
    )
    memory = placed(inputs[source])
    for name in (f"encoder_l{n + 1}" for n in range(settings["enc-depth"])):
        memory = feed_forward(attend(memory, memory, f"{name}_self"), f"{name}_ffn")
    x = placed(np.vstack([np.zeros(width), outputs[target[:-1]]]))
    for name in (f"decoder_l{n + 1}" for n in range(settings["dec-depth"])):
        if f"{name}_rnn_W" in tensors:
            x = ssru(x, f"{name}_rnn")
        else:
            x = attend(x, x, f"{name}_self", np.triu(np.full((len(x), len(x)), -np.inf), 1))
        x = feed_forward(attend(x, memory, f"{name}_context"), f"{name}_ffn")
    found = np.log(softmax(x @ outputs.T + tensors["decoder_ff_logit_out_b"]))
    return found[np.arange(len(target)), target]
