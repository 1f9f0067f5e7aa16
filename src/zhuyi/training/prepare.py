"""Everything before the first step: the model's description, the dataset and the plan."""

import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from zhuyi import languages
from zhuyi.errors import require
from zhuyi.models.config import ModelConfig
from zhuyi.models.directions import Direction
from zhuyi.models.folder import read_description, write_description
from zhuyi.models.generation import GenerationDefaults
from zhuyi.models.locate import open_model
from zhuyi.models.stored import StoredModel, no_weights
from zhuyi.tokenizing.pretrained import LANGUAGE_TAG, MarianTokenizer
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.tokenizing.tokenizer import BACK_TRANSLATED
from zhuyi.training import plan as planning
from zhuyi.training import task
from zhuyi.training.cleaning import Cleaner
from zhuyi.training.corpus import Corpus, Pair, Survey, hold_out, weighted_sample
from zhuyi.training.dataset import Dataset
from zhuyi.training.directions import new_directions, place_of, tuned_directions
from zhuyi.training.encoding import DatasetEncoder
from zhuyi.training.plan import Hardware, Plan
from zhuyi.training.resuming import continued_plan
from zhuyi.training.run_folder import RunFolder
from zhuyi.training.settings import TrainSettings
from zhuyi.training.synthetic import Synthesiser
from zhuyi.translation.language_check import language_group

_TASK_SAMPLE_PAIRS = 2000

log = logging.getLogger(__name__)


@dataclass
class Preparation:
    asked: TrainSettings
    settings: TrainSettings  # with the languages that the files name
    found: Survey
    folder: RunFolder
    hardware: Hardware
    config: ModelConfig | None  # that of the user's own module
    is_subclass: bool
    train_reverse: Callable[[], Path]

    def run(self) -> None:
        """Write the tokenizer, the token ids and, last, the plan, unless they are there."""
        folder = self.folder
        if folder.record.exists():
            plan = self._resume()
        else:
            shutil.rmtree(folder.dataset, ignore_errors=True)
            model = self._write_dataset(None)
            dataset = Dataset(folder.dataset)
            plan = planning.make_plan(self.settings, model.config, dataset, self.hardware)
            plan = replace(plan, augment=self._augments(model))
            config = planning.fit_to_data(self.settings, model.config, plan, dataset)
            write_description(folder.out, replace(model, config=config))
        folder.write_record(self.asked, self.found.digests, plan)

    def _resume(self) -> Plan:
        folder, model = self.folder, read_description(self.folder.out)
        folder.check_same_data(self.found.digests)
        if not folder.dataset.exists():
            self._write_dataset(model)
        dataset = Dataset(folder.dataset, self.settings.weights)
        plan = continued_plan(self.asked, folder, model, dataset, self.hardware)
        if plan.dropout != model.config.dropout:
            config = replace(model.config, dropout=plan.dropout)
            write_description(folder.out, replace(model, config=config))
        return plan

    def _write_dataset(self, model: StoredModel | None) -> StoredModel:
        """Returns the model's description."""
        settings, real = self.settings, self.found.corpora
        is_format_1 = model is not None and model.split is None
        initial = open_model(settings.init, self.is_subclass) if settings.init else None
        if not (model or initial or self.config):
            planning.choose_config(
                settings, settings.preset or "tiny", 2**16
            )  # a wrong shape is refused before the slow part
        made = Synthesiser(settings, real, self.folder.synthetic, self.train_reverse).make()
        corpora = [*real, *made]
        require(corpora, "A dry run doesn't run the teacher, so there are no pairs to show.")
        known = model or initial
        sample = weighted_sample(corpora)
        is_text = (
            not isinstance(known.tokenizer, Symbols)
            if known
            else planning.choose_units(settings, sample) == ("subwords", "subwords")
        )
        cleaners = [_cleaner(corpus, is_text and not is_format_1) for corpus in corpora]
        sample = weighted_sample(corpora)
        few = sample[:: len(sample) // _TASK_SAMPLE_PAIRS + 1]
        model = model or self._describe(corpora, initial, sample, few, is_text)
        for corpus in real if is_text else ():
            _check_sides(corpus, model.directions)
        longest = min(settings.max_length or planning.DEFAULT_MAX_LENGTH, model.config.max_length)
        valid = self.found.valid or hold_out(real or made)
        encoder = DatasetEncoder(model, valid, not self.found.valid, longest)
        encoder.write(self.folder.dataset, list(zip(corpora, cleaners, strict=True)))
        for cleaner in filter(None, cleaners):
            cleaner.report(with_examples=bool(settings.dry_run))
        return model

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
        tags += [BACK_TRANSLATED] * any(corpus.back_translated for corpus in corpora)
        characters = sum(corpus.characters for corpus in corpora)
        preset = planning.choose_preset(settings, characters, self.hardware)
        cap = settings.vocab_size or (self.config.vocab_size if self.config else None)
        tokenizer = planning.learn_tokenizer(settings, sample, characters, preset, cap, tags)
        if (size := len(tokenizer.target_pieces)) < (cap or 0):
            log.info("The corpus yields only %d of the %d tokens allowed.", size, cap)
        config = self.config or planning.choose_config(settings, preset, size)
        return StoredModel(
            "The model", config, tokenizer, directions, no_weights, None, split, translates
        )

    def _splits(self, few: list[Pair], initial: StoredModel | None) -> bool:
        if self.settings.split is not None:
            return self.settings.split
        if initial and isinstance(initial.tokenizer, MarianTokenizer):
            few = [(LANGUAGE_TAG.sub("", source), target) for source, target in few]
        if reason := task.reason_not_to_split(few, self.settings.source_lang):
            log.info("The model will take each line whole, because %s. --split overrules.", reason)
        if initial and initial.split is False:  # BART is taught to translate as readily as any
            pair = self.settings.source_lang, self.settings.target_lang
            return not reason and initial.family == "bart" and task.is_translation(few, *pair)
        return not reason

    def _augments(self, model: StoredModel) -> bool:
        tokenizer = model.tokenizer
        if self.settings.augment is None:
            return bool(model.translates) and isinstance(tokenizer, Subwords)
        one_vocabulary = tokenizer.source_pieces == tokenizer.target_pieces
        require(
            not self.settings.augment or (one_vocabulary and not isinstance(tokenizer, Symbols)),
            "--augment needs one vocabulary of subwords for both sides.",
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


def _check_sides(corpus: Corpus, directions: Sequence[Direction]) -> None:
    settings = corpus.settings
    taught = directions[place_of(Direction(settings.source_lang, settings.target_lang), directions)]
    if not taught.source or not taught.target:
        return
    named = [language_group(code) for code in (taught.source, taught.target)]
    found = [task.main_language(side) for side in zip(*corpus.pairs(400), strict=True)]
    if named[0] != named[1] and (found[0] == named[1] or found[1] == named[0]):
        log.warning(
            "%s: the sides seem to be swapped. The direction is %s, but the %s are in %s.",
            *(settings.name, taught, "sources" if found[0] == named[1] else "targets"),
            languages.english_name(named[1] if found[0] == named[1] else named[0]),
        )
