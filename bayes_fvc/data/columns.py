"""The column names that mean something to the package."""

from collections.abc import Iterable

SPEAKER, RECORDING, CONDITION, OCCASION = "speaker", "recording", "condition", "occasion"
ORDER_COLUMNS = ("period", "replicate")
SECONDS, TOPIC = "seconds", "topic"
# Each row's category, in a table with a row for each token.
VOWEL = "vowel"
# Takes the place of `seconds` in a table made from transcripts that have no times.
EXPOSURE_WORDS = "exposure_words"
# The settings that `extract` used, repeated on every row so that no edit can detach them.
EXTRACTION = "extraction"
# "yes" where the words came from a speech recogniser's file. Absent if none did.
FROM_RECOGNISER = "from_recogniser"

TEXT_COLUMNS = (SPEAKER, RECORDING, CONDITION, OCCASION, EXTRACTION)
# Never read as numbers, in any table: the above, and the ids in a table of trials.
ID_COLUMNS = (*TEXT_COLUMNS, "known", "questioned", "known_speaker", "questioned_speaker")
STRUCTURE_COLUMNS = (*TEXT_COLUMNS, *ORDER_COLUMNS, SECONDS, EXPOSURE_WORDS)

COUNT_FEATURES = (
    "um",
    "uh",
    "you_know",
    "i_mean",
    "like",
    "well",
    "sort_kind_of",
    "repetition",
    "partial",
    "words",
)
FILLED_PAUSES, STUMBLES = ("um", "uh"), ("repetition", "partial")
# This count includes the other features' tokens, and is often steadier than a Poisson count.
SPEECH_RATE = "words"
# A table of vocabulary has the fluent words, which its rates are set against, the four columns of
# disfluencies, and a column with this prefix for each word or pair.
N_WORDS, ITEM_PREFIX = "n_words", "w_"
# Statistics of F0 in hertz.
F0_FEATURES = ("mean", "mode", "median", "sd", "iqr", "skew", "kurtosis", "modal_density")
# How F0 moves. Lost frames, hum and a telephone band change these, so they are no default.
MOVEMENT_FEATURES = ("modal_log_slope", "modal_rise_share", "modal_log_run")
# What `extract f0` recommends. A table that has them all uses them instead of `F0_FEATURES`.
RECOMMENDED_F0_FEATURES = ("modal_log_mean", "modal_log_sd", "modal_log_base")
MODAL_FEATURES = (*RECOMMENDED_F0_FEATURES, *MOVEMENT_FEATURES)
# What follows from a table of `extract timing`, in groups whose features are modelled together.
TIMING_GROUPS = {
    "word_lengths": ("long_word_length", "short_word_length", "length_spread"),
    "lengthening": ("length_before_pause", "length_after_pause", "filler_length"),
    "pausing": ("brief_pauses", "long_pauses", "pause_after_short_word"),
    "pauses_at_fillers": ("pause_before_filler", "pause_after_filler"),
}
TIMING_FEATURES = tuple(feature for group in TIMING_GROUPS.values() for feature in group)
F0_LEVELS = ("mean", "mode", "median")
NEVER_NEGATIVE = ("sd", "iqr", "modal_density", "modal_log_sd")
# Measurements that are positive and spread in proportion to their size.
LOG_SCALE_FEATURES = (
    "mean",
    "mode",
    "median",
    "sd",
    "iqr",
    "kurtosis",
    "modal_density",
    "modal_log_sd",
)
# Measurements of either sign that have long tails.
LONG_TAILED_FEATURES = ("skew",)


def vocabulary_features(columns: Iterable[str]) -> tuple[str, ...]:
    """Return the features of a table of vocabulary, and none for any other table."""
    given, bare = tuple(columns), (*FILLED_PAUSES, *STUMBLES)
    if N_WORDS not in given or not any(name.startswith(ITEM_PREFIX) for name in given):
        return ()
    return (N_WORDS, *(name for name in given if name in bare or name.startswith(ITEM_PREFIX)))


def is_vocabulary(columns: Iterable[str]) -> bool:
    """Say whether these columns or features are those of a table of vocabulary."""
    return bool(vocabulary_features(columns))


def in_short(features: Iterable[str], separator: str = ", ") -> str:
    """Name features for a reader, with a vocabulary's hundreds as their number."""
    given = tuple(features)
    if not is_vocabulary(given):
        return separator.join(given)
    items = [name for name in given if name.startswith(ITEM_PREFIX)]
    others = dict.fromkeys(name for name in given if name not in {N_WORDS, *items})
    return separator.join([*others, f"{len(items):,} words and pairs"])
