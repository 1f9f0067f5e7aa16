"""Small Marian and T5 checkpoints, saved by `transformers` itself."""

import io
import json
import warnings

import sentencepiece
import torch
import transformers

SOURCES = ["The house is small.", "  Ｆull  width ﬁsh 学 ", "A cat sat on a mat, twice!", "x"]
TARGETS = ["Das Haus ist klein.", "Volle Breite", "Eine Katze saß zweimal auf der Matte!", "y"]


def learn_pieces(lines, **ids):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines * 3), model_writer=model, vocab_size=60,
        hard_vocab_limit=False, minloglevel=2, **ids,
    )  # fmt: skip
    return model.getvalue()


def shake(model):
    torch.manual_seed(0)
    for name, parameter in model.named_parameters():
        if "embed_positions" not in name:
            parameter.data += 0.2 * torch.randn_like(parameter)


def save_marian(
    folder, separate=False, tags=(), dtype=None, pickled=None, zero_start=True, **config
):
    folder.mkdir()
    pieces = {}
    for side, lines in (("source", [SOURCES[0], SOURCES[2]]), ("target", TARGETS)):
        (folder / f"{side}.spm").write_bytes(learn_pieces(lines))
        cutter = sentencepiece.SentencePieceProcessor(model_file=str(folder / f"{side}.spm"))
        pieces[side] = {cutter.id_to_piece(id_) for id_ in range(3, len(cutter))}
    if not separate:
        pieces["source"] = pieces["target"] = pieces["source"] | pieces["target"]
    source = ["</s>", "<unk>", "<pad>" if separate else "-", *tags, *sorted(pieces["source"])]
    target = ["</s>", "<unk>", "<pad>", *sorted(pieces["target"])] if separate else source
    source += [] if separate else ["<pad>"]
    for name, listed in (("vocab.json", source), ("target_vocab.json", target))[: 1 + separate]:
        (folder / name).write_text(json.dumps({piece: id_ for id_, piece in enumerate(listed)}))
    paths = [
        str(folder / n) for n in ("source.spm", "target.spm", "vocab.json", "target_vocab.json")
    ]
    with warnings.catch_warnings(action="ignore"):
        tokenizer = transformers.MarianTokenizer(*paths[: 3 + separate], separate_vocabs=separate)
    tokenizer.save_pretrained(folder)
    pad = target.index("<pad>")
    settings = transformers.MarianConfig(**{
        "vocab_size": len(source), "decoder_vocab_size": len(target), "d_model": 16,
        "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 24, "decoder_ffn_dim": 24,
        "encoder_attention_heads": 2, "decoder_attention_heads": 2, "scale_embedding": True,
        "activation_function": "swish", "max_position_embeddings": 128, "pad_token_id": pad,
        "decoder_start_token_id": pad, "share_encoder_decoder_embeddings": not separate, **config,
    })  # fmt: skip
    model = transformers.MarianMTModel(settings)
    shake(model)
    model.final_logits_bias.normal_()
    if zero_start:
        model.model.decoder.embed_tokens.weight.data[pad] = 0
    model.to(dtype).save_pretrained(folder)
    if pickled:
        (folder / "model.safetensors").unlink()
        weights = {
            k: v for k, v in model.state_dict().items() if dtype is None or "positions" not in k
        }
        torch.save(
            weights, folder / "pytorch_model.bin", _use_new_zipfile_serialization=pickled == "zip"
        )
    return folder


def save_t5(folder, **config):
    folder.mkdir()
    pieces = learn_pieces(
        [*SOURCES, *TARGETS, "to German French:"], pad_id=0, eos_id=1, unk_id=2, bos_id=-1
    )
    (folder / "spiece.model").write_bytes(pieces)
    tasks = {
        f"translation_en_to_{c}": {"prefix": f"to {n}: "}
        for c, n in (("de", "German"), ("fr", "French"))
    }
    settings = transformers.T5Config(
        vocab_size=90, d_model=16, d_kv=6, d_ff=24, num_layers=3, num_decoder_layers=2, num_heads=3,
        relative_attention_num_buckets=8, relative_attention_max_distance=16,
        decoder_start_token_id=0, **config,
    )  # fmt: skip
    model = transformers.T5ForConditionalGeneration(settings)
    shake(model)
    model.save_pretrained(folder)
    edit_config(folder, task_specific_params=tasks)
    return folder


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
