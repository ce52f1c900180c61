"""`extract`: files to a table, or to a corpus folder."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayes_fvc as fvc
from bayes_fvc.cli import options, printing
from bayes_fvc.data.columns import EXTRACTION, RECORDING, SPEAKER
from bayes_fvc.errors import RefusalError
from bayes_fvc.lazy import Library

if TYPE_CHECKING:
    import pandas as pd

    from bayes_fvc.features.batch import Extraction

f0_density = Library("bayes_fvc.report.f0_density")
files = Library("bayes_fvc.data.files")
corpus_folder = Library("bayes_fvc.features.corpus_folder")
outputs = Library("bayes_fvc.outputs")

_INCOMPLETE = 1


def add_parser(subparsers: Any) -> None:
    """Add `extract` and its subcommands."""
    summary = "Make tables from transcripts, recordings or pitch files."
    extract = subparsers.add_parser("extract", help=summary, description=summary)
    kinds = extract.add_subparsers(dest="kind", required=True)
    _add_all(kinds)
    counts = _add_kind(
        kinds,
        "counts",
        "Count filled pauses and other features per period of one speaker's net speech.",
        "TextGrid, ELAN, CHAT, WebVTT, SRT, Whisper JSON or text files, word tables, or folders",
    )
    _add_count_options(counts.add_argument_group("counting"))
    vocabulary = _add_kind(
        kinds,
        "vocabulary",
        "Count function words and pairs of them per period of one speaker's net speech.",
        "transcripts with or without times, word tables, or folders",
    )
    _add_vocabulary_options(vocabulary.add_argument_group("counting"))
    timing = _add_kind(
        kinds,
        "timing",
        "Tally the lengths of one speaker's words and pauses per period of net speech.",
        "transcripts or word tables in which every word has its own times, or folders",
    )
    _add_period_options(timing.add_argument_group("tallying"))
    f0 = _add_kind(
        kinds,
        "f0",
        "Describe long-term F0 per replicate of one speaker's voiced speech.",
        "audio (WAV, FLAC, MP3 and others), Pitch or PitchTier files, pitch listings, or folders",
    )
    _add_f0_options(f0.add_argument_group("measuring F0"))


def run(args: argparse.Namespace) -> int:
    """Write the table. The status is 1 if any file failed, so that the table is incomplete."""
    inputs = filter(None, [*args.files, args.manifest, args.like])
    output = outputs.extracted_table(args.output, args.kind, args.overwrite).check(inputs)
    result = getattr(fvc, f"extract_{args.kind}")(**_keywords(args))
    if result.table.empty:
        result.complete_table()
        raise RefusalError("There was no file to measure.")
    output.write(lambda path: files.write_frame(result.table, path))
    plots = []
    if result.densities:
        plots = f0_density.save_f0_densities(result.densities, args.plots, args.overwrite)
    _report(result, args, plots)
    return _INCOMPLETE if result.failed else 0


def _add_kind(kinds: Any, name: str, summary: str, files: str) -> argparse.ArgumentParser:
    parser = kinds.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help=files)
    options.add_output(parser, "TABLE", required=True, help=".csv, .tsv, .xlsx or .parquet")
    add("--like", metavar="TABLE", help="use the settings with which this table was extracted")
    _add_common(parser)
    return parser


def _add_all(kinds: Any) -> None:
    summary = "Make a corpus folder, with every table that the files allow."
    parser = kinds.add_parser("all", help=summary, description=summary)
    parser.set_defaults(run=_run_all)
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="transcripts, audio, pitch files, or folders")
    options.add_output(parser, "DIR", required=True, help="the corpus folder")
    options.add_evidence(parser)
    add("--exposure", choices=("seconds", "words"), help="default: seconds, if there are times")
    add("--like", metavar="DIR", help="make this corpus folder's tables, with their settings")
    _add_common(parser)
    add("--channel", type=int, metavar="N", help="the speaker's channel: 1 is left, 2 is right")


def _run_all(args: argparse.Namespace) -> int:
    result = fvc.extract_all(**options.given(args, "kind"))
    tables = {
        name: _sizes(table, str(Path(args.output, f"{name}.csv")))
        for name, table in result.tables.items()
    }
    if args.json:
        about = {"not_made": result.not_made, "failed": result.failed, "notes": result.notes}
        printing.print_json({"tables": tables, "complete": not result.failed, **about})
    else:
        for sizes in tables.values():
            print(_wrote(sizes))
        for name, reason in result.not_made.items():
            print(f"No {name}.csv. {reason}")
        for note in result.notes:
            print(f"Note: {note}")
    for message in dict.fromkeys(failure.message for failure in result.failed):
        print(message, file=sys.stderr)
    if result.failed:
        print(f"{args.output} is incomplete, for the reasons above.", file=sys.stderr)
    return _INCOMPLETE if result.failed else 0


def _add_common(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--jobs", type=int, metavar="N", help="files to work on at once (default: all cores)")
    add("--json", action="store_true", help="print the summary as JSON")
    whose = parser.add_argument_group("whose speech")
    add = whose.add_argument
    add("--manifest", metavar="TABLE", help="speaker, file or recording, and any others to keep")
    add("--pattern", help="ids from file names, such as '{speaker}_{recording}'")
    add("--tier", metavar="NAME", help="the speaker's tier, code or name in the transcript")
    options.add_columns(whose, "column names of the manifest and the input tables")


def _add_period_options(group: Any, seconds: int = 10) -> None:
    add = group.add_argument
    add(
        "--period-seconds",
        type=float,
        metavar="S",
        help=f"net speech in a period (default: {seconds})",
    )
    add("--max-pause", type=float, metavar="S", help="longest pause in net speech (default: 0.5)")
    add("--lexicon", metavar="FILE.toml", help="spellings to count, in place of the English ones")
    add("--count-as", action="append", metavar="WORD=FEATURE", help="a spelling, such as ah=uh")


def _add_exposure_options(group: Any, seconds: int, words: int) -> None:
    _add_period_options(group, seconds)
    add = group.add_argument
    add("--exposure", choices=("seconds", "words"), help="default: seconds, if there are times")
    add("--period-words", type=int, metavar="N", help=f"a period in words (default: {words})")


def _add_vocabulary_options(group: Any) -> None:
    _add_exposure_options(group, 30, 90)
    group.add_argument("--word-list", metavar="FILE.toml", help="in place of the English one")


def _add_count_options(group: Any) -> None:
    _add_exposure_options(group, 10, 30)
    add = group.add_argument
    add("--coded-tier", metavar="NAME", help="count each label on this tier")
    add("--labels", metavar="A,B", help="the labels to count there (default: all that occur)")


def _add_f0_options(group: Any) -> None:
    add = group.add_argument
    add("--channel", type=int, metavar="N", help="the speaker's channel: 1 is left, 2 is right")
    add("--textgrids", metavar="DIR", help="where the transcripts are (default: beside them)")
    add("--no-textgrids", action="store_true", help="measure whole files, whatever is beside them")
    add("--preset", choices=("default", "rose-zhang"), help="rose-zhang: that paper's front end")
    add("--floor", type=float, metavar="HZ", help="lowest F0 (default: 45)")
    add("--ceiling", type=float, metavar="HZ", help="highest F0 (default: 600)")
    add("--voicing-threshold", type=float, metavar="X", help="Praat's setting (default: 0.3)")
    add("--replicate-seconds", type=float, metavar="S", help="voicing in a replicate (default: 10)")
    add("--min-seconds", type=float, metavar="S", help="shortest last replicate (default: half)")
    kept = "do not look for mains hum"
    add("--keep-hum", dest="remove_hum", action="store_false", default=None, help=kept)
    add("--same-tracking", action="store_true", help="pitch files were tracked with these settings")
    add("--plots", metavar="DIR", help="draw each recording's F0 density here")


def _keywords(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options as the kind's function takes them."""
    keywords = options.given(args, "kind", "output", "overwrite", "plots", "no_textgrids")
    if args.like:
        keywords["like"] = corpus_folder.settings_of(args.like)
    if "count_as" in args:
        keywords["count_as"] = options.pairs(args.count_as, "--count-as", "ah=uh")
    if keywords.get("labels"):
        keywords["labels"] = args.labels.split(",")
    if args.kind == "f0":
        if args.no_textgrids and args.textgrids:
            raise RefusalError("Give either --textgrids or --no-textgrids, not both.")
        keywords["textgrids"] = args.textgrids or not args.no_textgrids
        keywords["densities"] = args.plots is not None
    return keywords


def _sizes(table: pd.DataFrame, path: str) -> dict[str, Any]:
    return {
        "table": path,
        "speakers": table[SPEAKER].nunique(),
        "recordings": len(table.drop_duplicates([SPEAKER, RECORDING])),
        "rows": len(table),
        "extraction": table[EXTRACTION].iloc[0],
    }


def _wrote(sizes: dict[str, Any]) -> str:
    listed = (f"{name} {sizes[name]:,}" for name in ("speakers", "recordings", "rows"))
    return f"Wrote {sizes['table']}: {', '.join(listed)}."


def _report(result: Extraction, args: argparse.Namespace, plots: list[Path]) -> None:
    summary = _sizes(result.table, args.output) | {
        "complete": not result.failed,
        "failed": [{"file": own.file, "message": own.message} for own in result.failed],
        "notes": list(result.notes),
        "plots": [str(path) for path in plots],
    }
    if args.json:
        printing.print_json(summary)
    else:
        print(_wrote(summary))
        print(f"Settings: {summary['extraction']}")
        if plots:
            print(f"Plots are in {args.plots}.")
        for note in result.notes:
            print(f"Note: {note}")
    for failure in result.failed:
        print(failure.message, file=sys.stderr)
    if result.failed:
        print(f"{args.output} is incomplete: {len(result.failed)} left out.", file=sys.stderr)
