"""The kinds of evidence. A new kind is one entry in `KINDS`, and every command then knows it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from bayes_fvc.data import columns as names
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.features.batch import Extraction
from bayes_fvc.features.counts import measure_counts
from bayes_fvc.features.f0 import extract_f0
from bayes_fvc.features.material import Material, Medium
from bayes_fvc.features.timing import measure_timing
from bayes_fvc.features.vocabulary import measure_vocabulary

type EvidenceNames = str | Sequence[str] | None


@dataclass(frozen=True)
class EvidenceKind:
    """One kind of evidence: where its table comes from, and what models it."""

    # Its table is NAME.csv in a corpus folder, and its `extraction` text starts with this word.
    name: str
    # The files of the first are its recordings.
    needs: tuple[Medium, ...]
    # Measures the files, with the settings of another table's `extraction` text if one is given.
    measure: Callable[[Material, str | None], Extraction]
    # The built-in models that suit it. The first is the recommended one.
    models: tuple[str, ...]
    # The features by which a table is known when it does not say how it was extracted.
    columns: tuple[str, ...] = ()

    def lacks(self, material: Material) -> str | None:
        """Return what it needs that these files do not give, if anything."""
        return next((medium.value for medium in self.needs if not material.gives(medium)), None)


def _counted(
    measure: Callable[..., Extraction], material: Material, like: str | None
) -> Extraction:
    return measure(*material.words(), like=like, by_words=material.by_words)


def _f0(material: Material, like: str | None) -> Extraction:
    return extract_f0(
        material.sounds, **material.sound_options(), like=like, tracks=material.tracks
    )


# In the order in which they are fused.
KINDS = {
    kind.name: kind
    for kind in (
        EvidenceKind(
            name="counts",
            needs=(Medium.TRANSCRIPT,),
            measure=partial(_counted, measure_counts),
            models=("hierarchical-poisson", "hierarchical-multinomial", "poisson-gamma"),
            columns=names.COUNT_FEATURES,
        ),
        EvidenceKind(
            name="vocabulary",
            needs=(Medium.TRANSCRIPT,),
            measure=partial(_counted, measure_vocabulary),
            models=("hierarchical-vocabulary",),
            columns=(names.N_WORDS,),
        ),
        EvidenceKind(
            name="timing",
            needs=(Medium.TRANSCRIPT, Medium.TIMED_WORDS),
            measure=lambda material, like: measure_timing(*material.words(), like=like),
            models=("hierarchical-timing",),
            columns=(*names.TIMING_FEATURES, "gap_n"),
        ),
        EvidenceKind(
            name="f0",
            needs=(Medium.SOUND,),
            measure=_f0,
            models=("hierarchical-ltf0", "two-level-normal", "mvkd"),
            columns=(*names.F0_FEATURES, *names.MODAL_FEATURES),
        ),
    )
}


def kinds_named(evidence: EvidenceNames) -> list[EvidenceKind]:
    """Turn `"vocabulary,timing"` or a list of names into kinds, each once."""
    listed = evidence.split(",") if isinstance(evidence, str) else evidence or ()
    named = list(dict.fromkeys(filter(None, (str(name).strip().lower() for name in listed))))
    if evidence is not None and not named:
        raise RefusalError(f"--evidence names nothing. Choose from: {', '.join(KINDS)}.")
    for name in named:
        if name not in KINDS:
            raise RefusalError(f"There is no kind of evidence '{name}'. {suggest(name, KINDS)}")
    return [KINDS[name] for name in named]


def kinds_shown_by(extraction: str, features: Collection[str]) -> list[EvidenceKind]:
    """Return the kind that an `extraction` text names, or else those that have these features."""
    if (label := extraction.partition(" ")[0]) in KINDS:
        return [KINDS[label]]
    terms = {term.strip() for feature in features for term in feature.split("+")}
    return [kind for kind in KINDS.values() if terms & set(kind.columns)]
