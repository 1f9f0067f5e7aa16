"""Small checkpoints of each family, saved by `transformers` itself."""

import io
import json
import warnings
from functools import partial

import sentencepiece
import tokenizers
import torch
import transformers

SOURCES = ["The house is small.", "  Ｆull  width ﬁsh 学 ", "A cat sat on a mat, twice!", "x"]
TARGETS = ["Das Haus ist klein.", "Volle Breite", "Eine Katze saß zweimal auf der Matte!", "y"]


def learn_pieces(lines, size=60, **ids):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines * 3), model_writer=model, vocab_size=size,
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


BART_SHAPE = {
    "d_model": 16, "encoder_layers": 2, "decoder_layers": 2, "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24, "encoder_attention_heads": 2, "decoder_attention_heads": 2,
    "max_position_embeddings": 128, "decoder_start_token_id": 2,
}  # fmt: skip


def save_weights(folder, model, shards=False, pickled=False, dtype=None, **generation):
    torch.manual_seed(0)
    for parameter in model.parameters():  # large enough for the output to vary with the input
        parameter.data = torch.randn_like(parameter) * 0.4 + (parameter.data == 1)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_()
    model.generation_config.update(**generation)
    model.to(dtype).save_pretrained(folder, max_shard_size="10KB" if shards else "10GB")
    if pickled:  # as older versions saved it, with every copy of a tied matrix
        for path in folder.glob("model*.safetensors*"):
            path.unlink()
        weights = model.state_dict()
        names = [f"pytorch_model-0000{n}-of-00002.bin" for n in (1, 2)]
        homes = {
            key: names[n % 2] if shards else "pytorch_model.bin" for n, key in enumerate(weights)
        }
        for name in set(homes.values()):
            torch.save({k: v for k, v in weights.items() if homes[k] == name}, folder / name)
        if shards:
            index = {"metadata": {}, "weight_map": homes}
            (folder / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    return folder


def save_tokenizer(folder, cls, name, pieces, only_json, **settings):
    """Either `tokenizer.json` alone, as `transformers` now saves, or SentencePiece's file alone."""
    folder.mkdir()
    (folder / name).write_bytes(pieces)
    settings["tokenizer_class"] = cls.__name__
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer = cls.from_pretrained(folder)
    if only_json:
        tokenizer.save_pretrained(folder)
        (folder / name).unlink()
    return tokenizer


def save_bart(folder, only_json=True, config=(), **saving):
    folder.mkdir()
    learner = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    learner.train_from_iterator(SOURCES + TARGETS, 300, 1, False, special)
    learner.save_model(str(folder))
    if only_json:
        transformers.BartTokenizer.from_pretrained(folder).save_pretrained(folder)
        (folder / "vocab.json").unlink(), (folder / "merges.txt").unlink()
    # As in bart-large-cnn, <mask> has no row.
    settings = transformers.BartConfig(vocab_size=300, **BART_SHAPE, **dict(config))
    model = transformers.BartForConditionalGeneration(settings)
    return save_weights(folder, model, **{"forced_bos_token_id": 0, **saving})


def save_mbart(folder, only_json=False, **saving):
    pieces, cls = learn_pieces(SOURCES + TARGETS), transformers.MBart50Tokenizer
    tokenizer = save_tokenizer(folder, cls, "sentencepiece.bpe.model", pieces, only_json)
    settings = transformers.MBartConfig(
        vocab_size=len(tokenizer), scale_embedding=True, activation_function="relu", **BART_SHAPE
    )
    return save_weights(folder, transformers.MBartForConditionalGeneration(settings), **saving)


def save_nllb(folder, only_json=True, **saving):
    pieces, cls = learn_pieces(SOURCES + TARGETS, 90, model_type="bpe"), transformers.NllbTokenizer
    tags = transformers.models.nllb.tokenization_nllb.FAIRSEQ_LANGUAGE_CODES
    added = {id_: {"content": t, "special": True} for id_, t in enumerate([*tags, "<mask>"], 91)}
    listed = {"added_tokens_decoder": added, "additional_special_tokens": tags}
    save_tokenizer(folder, cls, "sentencepiece.bpe.model", pieces, only_json, **listed)
    settings = transformers.M2M100Config(vocab_size=296, **BART_SHAPE)
    return save_weights(folder, transformers.M2M100ForConditionalGeneration(settings), **saving)


def save_m2m_100(folder, **saving):
    folder.mkdir()
    paths = [str(folder / name) for name in ("vocab.json", "sentencepiece.bpe.model")]
    (folder / paths[1]).write_bytes(learn_pieces(SOURCES + TARGETS, 90, model_type="bpe"))
    cutter = sentencepiece.SentencePieceProcessor(model_file=paths[1])
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *sorted(cutter.id_to_piece(list(range(3, 90))))]
    (folder / paths[0]).write_text(json.dumps({piece: id_ for id_, piece in enumerate(pieces)}))
    transformers.M2M100Tokenizer(*paths).save_pretrained(folder)
    settings = transformers.M2M100Config(vocab_size=len(pieces) + 108, **BART_SHAPE)
    return save_weights(folder, transformers.M2M100ForConditionalGeneration(settings), **saving)


def save_multilingual_t5(folder, is_madlad, only_json=False, **saving):
    """Both have an output matrix of their own. MADLAD numbers its special tokens otherwise."""
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    special, tags = {}, ["<2de>", "<2en>", "<2zh>", "<2zh_Hant>", "<2translate>"]
    if is_madlad:
        ids, special = {"user_defined_symbols": tags}, {"pad_token": "<s>"}
    pieces, cls = learn_pieces(SOURCES + TARGETS, 70, **ids), transformers.T5Tokenizer
    tokenizer = save_tokenizer(
        folder, cls, "spiece.model", pieces, only_json, extra_ids=0, **special
    )
    settings = (transformers.T5Config if is_madlad else transformers.MT5Config)(
        vocab_size=80, d_model=16, d_kv=8, d_ff=24, num_layers=2, num_heads=3,
        feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=0,
        pad_token_id=tokenizer.pad_token_id, eos_token_id=tokenizer.eos_token_id,
    )  # fmt: skip
    model = transformers.AutoModelForSeq2SeqLM.from_config(settings)
    model.lm_head.weight = torch.nn.Parameter(torch.randn(80, 16) / 4)
    return save_weights(folder, model, **saving)


FAMILIES = {
    "bart": save_bart,
    "mbart": save_mbart,
    "m2m_100": save_m2m_100,
    "nllb": save_nllb,
    "mt5": partial(save_multilingual_t5, is_madlad=False),
    "madlad": partial(save_multilingual_t5, is_madlad=True),
}


def edit_config(folder, name="config.json", **changes):
    path = folder / name
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
