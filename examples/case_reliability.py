"""Do the LRs that `compare` reports keep the promise of their validations?

    python examples/case_reliability.py
    python examples/case_reliability.py --table TABLE --model M --seconds 60 120

Without a table, the speakers are simulated. With one, each fold of its speakers in turn is held
out of the reference and supplies the cases.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

import bayes_fvc as fvc

# Simulated speakers differ in their rates, and a speaker's recordings differ too.
RATES_A_MINUTE = {"um": 2.5, "uh": 6.0, "like": 1.2}
SPEAKER_SHAPE, RECORDING_SHAPE = 2.0, 8.0
SIMULATED_MINUTES = [(1, 1), (2, 2), (4, 1), (4, 4)]
THRESHOLDS = (2, 3, 10, 30)
RESAMPLES = 2000

type Pair = tuple[pd.DataFrame, pd.DataFrame]


def simulated_speakers(count: int, prefix: str, rng: np.random.Generator) -> pd.DataFrame:
    """Simulate two recordings of four minutes for each speaker."""
    layout = fvc.design("counts", list(RATES_A_MINUTE), count, rows=4, prefix=prefix)
    frame = layout.to_frame()
    for feature, mean in RATES_A_MINUTE.items():
        of_speaker = rng.gamma(SPEAKER_SHAPE, mean / SPEAKER_SHAPE, count)[layout.speaker_index]
        of_recording = rng.gamma(RECORDING_SHAPE, of_speaker / RECORDING_SHAPE)
        frame[feature] = rng.poisson(of_recording[layout.row_recording])
    return frame


def simulated_rounds(args: argparse.Namespace) -> Iterator[tuple[pd.DataFrame, list[Pair]]]:
    """Yield simulated references, each with cases of new speakers at its own durations."""
    rng = np.random.default_rng(args.seed)
    for number in range(args.references):
        speakers = simulated_speakers(-(-args.cases // args.references), f"case{number}_", rng)
        known, questioned = SIMULATED_MINUTES[number % len(SIMULATED_MINUTES)]
        reference = simulated_speakers(args.speakers, "reference", rng)
        yield reference, pairs_of(speakers, 60 * known, 60 * questioned)


def held_out_rounds(args: argparse.Namespace) -> Iterator[tuple[pd.DataFrame, list[Pair]]]:
    """Yield the table without each fold of its speakers, with that fold's cases."""
    rows = fvc.read_table(args.table).rows.drop(columns="condition", errors="ignore")
    if args.occasion:
        rows = rows.rename(columns={args.occasion: "occasion"})
    if args.sex:
        rows = rows[rows["sex"] == args.sex]
    speakers = np.random.default_rng(args.seed).permutation(rows["speaker"].unique().tolist())
    for fold in range(args.references):
        is_out = rows["speaker"].isin(speakers[fold :: args.references])
        yield rows[~is_out], pairs_of(rows[is_out], *args.seconds)


def pairs_of(rows: pd.DataFrame, known_seconds: float, questioned_seconds: float) -> list[Pair]:
    """Set each speaker's first long enough recording against a later one, and another speaker's."""
    known, questioned = [], []
    order = [name for name in ("occasion", "recording") if name in rows]
    for _, own in rows.groupby("speaker"):
        recordings = own.groupby(order)
        firsts = [(key, cut(each, known_seconds)) for key, each in recordings]
        for start, first in [each for each in firsts if each[1] is not None][:1]:
            later = [cut(each, questioned_seconds) for key, each in recordings if key[0] > start[0]]
            for second in [each for each in later if each is not None][:1]:
                known.append(first)
                questioned.append(second)
    others = questioned[1:] + questioned[:1]
    return [*zip(known, questioned, strict=True), *zip(known, others, strict=True)]


def cut(recording: pd.DataFrame, length: float) -> pd.DataFrame | None:
    """Keep the first `length` seconds, or that many rows of a table that has no seconds."""
    elapsed = recording.get("seconds", pd.Series(1, recording.index)).cumsum()
    return recording[elapsed <= length * 1.005] if elapsed.iloc[-1] >= length * 0.995 else None


def run_case(system: fvc.System, known: pd.DataFrame, questioned: pd.DataFrame) -> dict:
    speakers = {"known": known["speaker"].iloc[0], "questioned": questioned["speaker"].iloc[0]}
    try:
        case = fvc.compare(system, known, questioned)
    except fvc.RefusalError as error:
        return speakers | {"refusal": str(error)}
    return speakers | {
        "log10_lr": case.log10_lr,
        "promised": min(case.summary["validation"]["cllr"], 1.0),
        "tidied": case.summary["tidied"],
    }


def report(cases: pd.DataFrame, seed: int) -> None:
    done = cases.dropna(subset="log10_lr")
    same = (done["known"] == done["questioned"]).to_numpy()
    log10_lr, promised = done["log10_lr"].to_numpy(), done["promised"].to_numpy()
    cost = np.log2(1 + 10 ** np.where(same, -log10_lr, log10_lr))
    codes, speakers = pd.factorize(pd.concat([done["known"], done["questioned"]]))
    known, questioned = codes.reshape(2, -1)

    def balanced_mean(values: np.ndarray, weights: np.ndarray) -> float:
        return sum(np.average(values[each], weights=weights[each]) for each in (same, ~same)) / 2

    shares = np.full(len(speakers), 1 / len(speakers))
    differences = [
        balanced_mean(cost - promised, drawn[known] * np.where(same, 1, drawn[questioned]))
        for drawn in np.random.default_rng(seed).multinomial(len(speakers), shares, RESAMPLES)
    ]
    reported, expected = (balanced_mean(each, np.ones(len(done))) for each in (cost, promised))
    lower, upper = np.quantile(differences, (0.005, 0.995))
    print(f"{same.sum()} same-speaker and {(~same).sum()} different-speaker cases got an LR.")
    print(f"Refused: {len(cases) - len(done)}. Set to 1 as tidied: {done['tidied'].sum()}.")
    print(f"Cllr: {reported:.3f} reported, {expected:.3f} promised.")
    print(f"Difference: {reported - expected:+.3f} (99% interval {lower:+.3f} to {upper:+.3f}).")
    for k in THRESHOLDS:
        share = np.mean(log10_lr[~same] >= np.log10(k))
        print(f"Different-speaker LRs of {k} or more: {share:.1%} (at most {1 / k:.1%} allowed).")
    for refusal in cases.get("refusal", pd.Series()).dropna().unique()[:3]:
        print(f"A refusal: {refusal}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--model", default="poisson-gamma")
    add("--features")
    add("--references", type=int, default=16, help="simulated references, or folds of the table")
    add("--speakers", type=int, default=80, help="in each simulated reference")
    add("--cases", type=int, default=640, help="simulated cases of each class")
    add("--table", help="real speakers, whose conditions are ignored")
    add("--occasion", metavar="COLUMN", help="the table's column of dates")
    add("--sex", help="keep the table's rows with this value of 'sex'")
    add("--seconds", type=float, nargs=2, default=(120, 120), help="known and questioned")
    add("--seed", type=int, default=0)
    args = parser.parse_args()
    cases = []
    for reference, pairs in (held_out_rounds if args.table else simulated_rounds)(args):
        system = fvc.fit(reference, args.model, features=args.features, seed=args.seed)
        cases += [run_case(system, *pair) for pair in pairs]
    print(f"{args.model} on {args.table or 'simulated speakers'}")
    report(pd.DataFrame(cases), args.seed)


if __name__ == "__main__":
    with fvc.workers(jobs=1):
        main()
