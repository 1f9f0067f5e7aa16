"""Everything before the first step: the model's description, the dataset and the plan."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from zhuyi.errors import Message, require, require_settings
from zhuyi.models.directions import Direction, matching
from zhuyi.models.folder import (
    CONFIG,
    read_description,
    read_json,
    vocabulary_files,
    write_description,
    write_json,
)
from zhuyi.models.generation import GenerationDefaults
from zhuyi.models.locate import open_model
from zhuyi.models.stored import StoredModel, no_weights
from zhuyi.nn import Transformer
from zhuyi.nn.loading import Module
from zhuyi.tokenizing.pretrained import LANGUAGE_TAG, MarianTokenizer
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.tokenizing.tokenizer import BACK_TRANSLATED
from zhuyi.training import plan as planning
from zhuyi.training.data import task
from zhuyi.training.data.cleaning import Cleaner
from zhuyi.training.data.corpus import (
    Corpus,
    Pair,
    hold_out,
    survey,
    weighted_sample,
    with_languages,
)
from zhuyi.training.data.dataset import Dataset
from zhuyi.training.data.directions import new_directions, tuned_directions
from zhuyi.training.data.encoding import DatasetEncoder, require_spelling
from zhuyi.training.data.shortlist import learn_shortlist
from zhuyi.training.plan import Hardware
from zhuyi.training.preparing import rehearsal
from zhuyi.training.preparing.resuming import continued_plan, has_ended, require_same_run
from zhuyi.training.preparing.synthetic import Synthesiser, one_sided_digest
from zhuyi.training.saving.checkpoint import read_state
from zhuyi.training.saving.run_folder import RunFolder
from zhuyi.training.settings import SHAPE_KEYS, CorpusSettings, TrainSettings, named
from zhuyi.translation.checking.detector import detect, language_group

_TASK_SAMPLE_PAIRS = 2000
_MIN_PAIRS_TO_HOLD_OUT = 100  # fewer are corrections, each of which is meant to be learned

log = logging.getLogger(__name__)


@dataclass
class Preparation:
    asked: TrainSettings
    folder: RunFolder
    hardware: Hardware
    module: Module | None  # the user's own
    train: Callable[[TrainSettings], Path]  # makes a reverse model, if one is needed

    def __post_init__(self) -> None:
        self.settings = with_languages(self.asked)
        self.found = survey(self.settings)
        self.found.digests |= one_sided_digest(self.settings)
        self.config = self.module.config if isinstance(self.module, Transformer) else None
        shape_keys = (*SHAPE_KEYS, "model", "vocab_size", "separate_vocabularies")
        for key in shape_keys if self.config else ():
            is_unset = getattr(self.asked, key) is None
            require_settings(is_unset, f"The module has its shape, so {named(key)} can't be set.")
        if self.config and self.asked.dropout is None:
            self.settings = replace(self.settings, dropout=self.config.dropout)

    def run(self) -> None:
        """Write the token ids, the plan and, last, the model's description, if they are missing."""
        folder = self.folder
        if folder.checkpoint.exists() or (folder.has_plan and (folder.out / CONFIG).exists()):
            return self._resume()
        folder.remove_dataset()
        model = self._write_dataset(None)
        dataset = Dataset(folder.dataset)
        plan = planning.make_plan(self.settings, model.config, dataset, self.hardware)
        plan = replace(plan, augment=self._augments(model))
        config = planning.fit_to_data(self.settings, model.config, plan, dataset)
        # Tuning adds to a shortlist, but its corpus is too narrow to make one from.
        if model.shortlist or (config.ssru and not self.settings.init):
            model = replace(model, shortlist=learn_shortlist(dataset, model))
        for name in () if folder.has_plan else (CONFIG, *vocabulary_files(model)):
            require(not (folder.out / name).exists(), f"{folder.out / name} is in the run's way.")
        folder.write_record(self.asked, self.found.digests, plan)
        write_description(folder.out, replace(model, config=config))

    def _resume(self) -> None:
        folder, model = self.folder, read_description(self.folder.out)
        folder.check_same_data(self.found.digests)
        require_same_run(self.asked, folder, model, folder.read_plan())  # before the slow part
        if has_ended(self.asked, folder):
            return
        written = read_state(folder.checkpoint).written
        for name, digest in folder.digests().items() if written else ():
            require(
                written.get(name) == digest,
                f"{name} in {folder.out} was changed after the run stopped, and training on would "
                "write over it. Move it away, and run again.",
            )
        if not (folder.dataset / "index.json").exists():
            folder.remove_dataset()
            self._write_dataset(model)
        dataset = Dataset(folder.dataset, self.settings.weights)
        fresh = planning.make_plan(self.asked, model.config, dataset, self.hardware)
        require_same_run(self.asked, folder, model, fresh)
        plan = continued_plan(self.asked, folder, fresh)
        if plan.dropout != model.config.dropout:
            description = read_json(folder.out / CONFIG)  # with whatever the user has added
            description["model"]["dropout"] = plan.dropout
            write_json(folder.out / CONFIG, description)
        folder.write_record(self.asked, self.found.digests, plan)

    def _write_dataset(self, model: StoredModel | None) -> StoredModel:
        """Returns the model's description."""
        settings, real = self.settings, self.found.corpora
        initial = None
        if settings.init and (not model or self._rehearses(model)):
            initial = open_model(settings.init, as_subclass=self.module is not None)
        known = model or initial
        if not (known or self.config):  # a wrong shape is refused before the slow part
            planning.choose_config(settings, settings.preset or "tiny", 2**16)
        if not model and settings.clean is not False:
            for each, pairs in [*((c.settings, c.pairs(400)) for c in real), *self.found.valid]:
                _require_right_sides(each, pairs, initial)
        synthesiser = Synthesiser(settings, real, self.folder, self.module, self.train)
        synthetic = synthesiser.make()
        corpora = [*real, *synthetic]
        require(corpora, "A dry run doesn't run the teacher, so there are no pairs to show.")
        is_text = (
            not isinstance(known.tokenizer, Symbols)
            if known
            else planning.choose_units(settings, weighted_sample(corpora))[0] == "subwords"
        )
        cleaned = [(corpus, _cleaner(corpus, is_text)) for corpus in corpora]
        if not model:
            sample = weighted_sample(corpora)
            few = sample[:: len(sample) // _TASK_SAMPLE_PAIRS + 1]
            model = self._describe(corpora, initial, sample, few, is_text)
            require_spelling(model.tokenizer, [target for _, target in few])
        rehearsed = []
        if initial and self._rehearses(model) and initial.translates is not False:
            general = rehearsal.rehearse(initial, model, corpora, synthesiser)
            rehearsed = [(corpus, Cleaner(corpus)) for corpus in general]
            rehearsal.repeat_a_few(real, general)
        longest = min(settings.max_length or planning.DEFAULT_MAX_LENGTH, model.config.max_length)
        valid, held_out, keeps_validation_pairs = self.found.valid, False, settings.clean is False
        if not valid and rehearsed and 0 < sum(map(len, real)) < _MIN_PAIRS_TO_HOLD_OUT:
            valid = [(corpus.settings, corpus.pairs(len(corpus))) for corpus in real]
            keeps_validation_pairs = True
        elif not valid:
            valid, held_out = hold_out(real or synthetic), True
        encoder = DatasetEncoder(
            model, valid, held_out, longest, keeps_validation_pairs, self._tags_back_translations
        )
        encoder.write(self.folder.dataset, [*cleaned, *rehearsed])
        for _, cleaner in cleaned:
            if cleaner:
                cleaner.report(with_examples=bool(settings.dry_run))
        return model

    @property
    def _tags_back_translations(self) -> bool:
        return self.settings.tag_back_translations is not False

    def _rehearses(self, model: StoredModel) -> bool:
        if self.settings.rehearse is not None:
            return self.settings.rehearse
        is_general = model.translates and model.config.vocab_size >= rehearsal.MIN_VOCABULARY
        return bool(is_general) and sum(map(len, self.found.corpora)) <= rehearsal.MAX_PAIRS

    def _describe(
        self,
        corpora: Sequence[Corpus],
        initial: StoredModel | None,
        sample: list[Pair],
        few: list[Pair],
        is_text: bool,
    ) -> StoredModel:
        settings, described = self.settings, [corpus.settings for corpus in corpora]
        split = is_text and self._splits(few, initial)
        translates = split and task.is_translation(few, settings.source_lang, settings.target_lang)
        if initial:
            tag = LANGUAGE_TAG.match(few[0][0])
            if tag and isinstance(initial.tokenizer, MarianTokenizer):
                described = [replace(c, target_lang=c.target_lang or tag[1]) for c in described]
            directions = tuned_directions(described, initial)
            generation = _tuned_generation(initial, few, translates)
            return replace(
                initial,
                directions=directions,
                split=split,
                translates=translates,
                generation=generation,
            )
        directions = new_directions(described)
        tags = [*dict.fromkeys(each.prefix for each in directions if each.prefix)]
        if self._tags_back_translations and any(c.origin == "back-translated" for c in corpora):
            tags.append(BACK_TRANSLATED)
        characters = sum(corpus.characters for corpus in corpora)
        preset = planning.choose_preset(settings, characters, self.hardware)
        cap = settings.vocab_size or (self.config.vocab_size if self.config else None)
        shape = self.config or planning.choose_config(settings, preset, 2**16)
        tokenizer = planning.learn_tokenizer(
            settings, sample, characters, preset, cap, tags, for_firefox=shape.ssru
        )
        if (size := len(tokenizer.target_pieces)) < (cap or 0):
            log.info("The corpus yields only %d of the %d tokens allowed.", size, cap)
        source_size = len(tokenizer.source_pieces) if settings.separate_vocabularies else None
        config = self.config or planning.choose_config(settings, preset, size, source_size)
        return StoredModel(
            "The model", config, tokenizer, directions, no_weights, None, split, translates
        )

    def _splits(self, few: list[Pair], initial: StoredModel | None) -> bool:
        if self.settings.split is not None:
            return self.settings.split
        if initial and isinstance(initial.tokenizer, MarianTokenizer):
            few = [(LANGUAGE_TAG.sub("", source), target) for source, target in few]
        if reason := task.reason_not_to_split(few, self.settings.source_lang):
            text = f"The model will take each line whole, because {reason}."
            log.info(Message(text, "{split} overrules."))
        if initial and initial.split is False:  # BART is taught to translate as readily as any
            pair = self.settings.source_lang, self.settings.target_lang
            return not reason and initial.family == "bart" and task.is_translation(few, *pair)
        return not reason

    def _augments(self, model: StoredModel) -> bool:
        tokenizer = model.tokenizer
        if self.settings.augment is None:
            return bool(model.translates) and isinstance(tokenizer, Subwords)
        is_shared_subwords = tokenizer.is_shared and not isinstance(tokenizer, Symbols)
        require_settings(
            not self.settings.augment or is_shared_subwords or isinstance(tokenizer, Subwords),
            "{augment} needs Zhuyi's own subwords, or one vocabulary of subwords for both sides.",
        )
        return self.settings.augment


def _tuned_generation(
    initial: StoredModel, pairs: Sequence[Pair], translates: bool
) -> GenerationDefaults:
    """A minimum length, a cap and a block on repeats were for the old task. Those stay that
    would let the model write the new targets."""
    old = initial.generation
    targets = [initial.tokenizer.encode_target(target) for _, target in pairs]
    lengths = sorted(map(len, targets))
    used = {id_ for ids in targets for id_ in ids}
    return GenerationDefaults(
        first_id=old.first_id,
        banned=tuple(id_ for id_ in old.banned if id_ not in used),
        min_length=0 if translates else min(old.min_length, lengths[0]),
        no_repeat_ngram=0 if translates else old.no_repeat_ngram,
        summary_length=None
        if translates
        else old.summary_length and max(old.summary_length, 2 * lengths[-1]),
    )


def _cleaner(corpus: Corpus, by_default: bool) -> Cleaner | None:
    """Also cleans the sample, from which the vocabulary and the held-out pairs come."""
    if not (by_default if corpus.settings.clean is None else corpus.settings.clean):
        return None
    cleaner = Cleaner(corpus)
    corpus.sample = [each for each in corpus.sample if not cleaner.fault(*each)] or corpus.sample
    return cleaner


def _require_right_sides(
    corpus: CorpusSettings, pairs: Sequence[Pair], initial: StoredModel | None
) -> None:
    taught = Direction(corpus.source_lang, corpus.target_lang)
    if initial and (offered := matching(initial.directions, taught.source, taught.target)):
        usual = max(offered, key=lambda each: each.default)
        taught = Direction(taught.source or usual.source, taught.target or usual.target)
    if not taught.source or not taught.target:
        return
    source, target = language_group(taught.source), language_group(taught.target)
    sides = list(zip(*pairs[:400], strict=True))
    found = [task.main_language(side) for side in sides]
    is_swapped = found[0] != found[1] and (found[0] == target or found[1] == source)
    if not any(found):  # short lines say too little one by one
        is_swapped = [detect(" ".join(side)) for side in sides] == [target, source]
    require(
        source == target or not is_swapped,
        f"{corpus.name}: the sides seem to be swapped, since the direction is {taught}.",
        "Swap the files or the {columns}, or name their languages with {source_lang} and "
        "{target_lang}. {clean:False} takes them as they are.",
    )
