"""Do the LRs that `compare` reports keep the promise of their validations?

    python examples/case_reliability.py
    python examples/case_reliability.py --table TABLE --model M --seconds 60 120

Without a table, the speakers are simulated. With one, or one for each part of a fusion, each fold
of its speakers in turn is held out of the reference and supplies the cases. `--strangers` takes
the cases from another table instead.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import bayes_fvc as fvc

# Simulated speakers differ in their rates, and a speaker's recordings differ too.
RATES_A_MINUTE = {"um": 2.5, "uh": 6.0, "like": 1.2}
SPEAKER_SHAPE, RECORDING_SHAPE = 2.0, 8.0
THRESHOLDS = (2, 3, 10, 30)
RESAMPLES = 2000
# Words by which a refusal's reason is known. Any other counts as atypical or spoilt.
REASONS = {"--verbatim": "looking tidied", "The reference cannot": "having no validation"}
ATYPICAL = "being atypical or spoilt"

type Tables = list[pd.DataFrame]  # one for each part
type Round = tuple[Tables, Tables]  # a reference, and the speakers who supply its cases


def simulated_speakers(count: int, prefix: str, rng: np.random.Generator) -> Tables:
    """Simulate two recordings of four minutes for each speaker."""
    layout = fvc.design("counts", list(RATES_A_MINUTE), count, rows=4, prefix=prefix)
    frame = layout.to_frame()
    for feature, mean in RATES_A_MINUTE.items():
        of_speaker = rng.gamma(SPEAKER_SHAPE, mean / SPEAKER_SHAPE, count)[layout.speaker_index]
        of_recording = rng.gamma(RECORDING_SHAPE, of_speaker / RECORDING_SHAPE)
        frame[feature] = rng.poisson(of_recording[layout.row_recording])
    return [frame]


def simulated_rounds(args: argparse.Namespace, rng: np.random.Generator) -> Iterator[Round]:
    for number in range(args.references):
        cases = simulated_speakers(-(-args.cases // args.references), f"case{number}_", rng)
        yield simulated_speakers(args.speakers or 80, "reference", rng), cases


def held_out_rounds(args: argparse.Namespace, rng: np.random.Generator) -> Iterator[Round]:
    tables = read(args.table, args.sex)
    if args.strangers:
        yield tables, read(args.strangers, args.sex)
        return
    speakers = rng.permutation(tables[0]["speaker"].unique().tolist())
    paired = {own[0]["speaker"].iloc[0] for own, _ in own_pairs(tables, args)}
    for fold in range(args.references):
        out = speakers[fold :: args.references]
        others = [each for each in speakers if each not in out]
        if args.speakers:
            others = rng.choice(sorted(paired & set(others)), args.speakers, replace=False).tolist()
        yield of_speakers(tables, others), of_speakers(tables, out.tolist())


def read(paths: list[str], sex: str | None) -> Tables:
    """Read tables without their conditions, and keep the recordings that they all have."""
    tables = []
    for path in paths:
        rows = fvc.read_table(path).rows.drop(columns="condition", errors="ignore")
        rows = rows.rename(columns={"date": "occasion"})
        tables.append(rows[rows["sex"] == sex] if sex else rows)
    keys = [pd.MultiIndex.from_frame(rows[["speaker", "recording"]]) for rows in tables]
    return [
        rows[np.all([own.isin(other) for other in keys], axis=0)]
        for rows, own in zip(tables, keys, strict=True)
    ]


def of_speakers(tables: Tables, speakers: list[str]) -> Tables:
    return [rows[rows["speaker"].isin(speakers)] for rows in tables]


def own_pairs(tables: Tables, args: argparse.Namespace) -> Iterator[tuple[Tables, Tables]]:
    """Yield each speaker's first long enough recording, and one from a later occasion.

    With `--whole`, the last recording is questioned, and all earlier ones are known.
    """
    when = "occasion" if "occasion" in tables[0] else "recording"
    for speaker, own in tables[0].groupby("speaker"):
        rows, days = of_speakers(tables, [str(speaker)]), own.groupby("recording")[when].first()
        days = days.sort_values(kind="stable")

        def side(ids: list[str], seconds: float | None, rows: Tables = rows) -> Tables:
            parts = [cut(each[each["recording"].isin(ids)], seconds) for each in rows]
            return parts if all(map(len, parts)) else []

        if args.whole:
            known = side(list(days.index[days < days.iloc[-1]]), None)
            questioned = side([days.index[-1]], None)
        else:
            first = next((name for name in days.index if side([name], args.seconds[0])), None)
            later = days.index[days > days[first]] if first else []
            known = side([first], args.seconds[0]) if first else []
            questioned = next(filter(None, (side([name], args.seconds[1]) for name in later)), [])
        if known and questioned:
            yield known, questioned


def cut(recording: pd.DataFrame, seconds: float | None) -> pd.DataFrame:
    """Keep the first `seconds`, and nothing if there are fewer. A table without them is kept."""
    if seconds is None or "seconds" not in recording:
        return recording
    elapsed = recording["seconds"].cumsum()
    return recording[(elapsed <= seconds * 1.005) & (elapsed.max() >= seconds * 0.995)]


def tidied(side: Tables, share: float, rng: np.random.Generator) -> Tables:
    """Delete each filled pause with that probability."""
    edited = [rows.copy() for rows in side]
    for rows in edited:
        for name in [name for name in ("um", "uh") if name in rows]:
            deleted = rng.binomial(rows[name].astype(int), share)
            for column in [column for column in (name, "words") if column in rows]:
                rows[column] = rows[column].astype(int) - deleted
    return edited


def run_case(system: fvc.System, known: Tables, questioned: Tables, verbatim: bool) -> dict:
    speakers = {
        "known": known[0]["speaker"].iloc[0],
        "questioned": questioned[0]["speaker"].iloc[0],
    }
    # Two people may be recorded on one day by chance, which is not under test here.
    questioned = [rows.drop(columns="occasion", errors="ignore") for rows in questioned]
    topic = None
    if "topic" in known[0]:
        topic = "same" if known[0]["topic"].isin(questioned[0]["topic"]).any() else "different"
    try:
        case = fvc.compare(system, known, questioned, topic=topic, verbatim=verbatim)
    except fvc.RefusalError as error:
        reason = next((name for words, name in REASONS.items() if words in str(error)), ATYPICAL)
        return speakers | {"reason": reason, "refusal": str(error)}
    promised = min(case.summary["validation"]["cllr_bounded"], 1.0)
    return speakers | {"log10_lr": case.log10_lr, "promised": promised}


def rate(marks: pd.Series) -> str:
    low, high = binomtest(int(marks.sum()), len(marks)).proportion_ci(method="wilson")
    return f"{marks.mean():.1%} ({low:.1%} to {high:.1%})"


def report_rates(cases: pd.DataFrame) -> None:
    is_same = cases["known"] == cases["questioned"]
    for name, own, sign in (("Same", cases[is_same], -1), ("Different", cases[~is_same], 1)):
        print(f"{name}-speaker cases: {len(own)}.")
        for reason in (ATYPICAL, *REASONS.values()):
            print(f"  Refused for {reason}: {rate(own['reason'] == reason)}.")
        for k in THRESHOLDS:
            misleads = sign * own["log10_lr"] >= np.log10(k)
            answered = misleads[own["log10_lr"].notna()].mean()
            print(f"  Misleading by {k} or more: {rate(misleads)}; {answered:.1%} of the answered.")


def report_promise(done: pd.DataFrame, rng: np.random.Generator) -> None:
    same = (done["known"] == done["questioned"]).to_numpy()
    log10_lr, promised = done["log10_lr"].to_numpy(), done["promised"].to_numpy()
    cost = np.log2(1 + 10 ** np.where(same, -log10_lr, log10_lr))
    codes, speakers = pd.factorize(pd.concat([done["known"], done["questioned"]]))
    known, questioned = codes.reshape(2, -1)

    def balanced_mean(values: np.ndarray, weights: np.ndarray) -> float:
        return sum(np.average(values[each], weights=weights[each]) for each in (same, ~same)) / 2

    differences = [
        balanced_mean(cost - promised, drawn[known] * np.where(same, 1, drawn[questioned]))
        for drawn in rng.exponential(size=(RESAMPLES, len(speakers)))
    ]
    reported, expected = (balanced_mean(each, np.ones(len(done))) for each in (cost, promised))
    lower, upper = np.quantile(differences, (0.025, 0.975))
    print(f"Cllr: {reported:.3f} reported, {expected:.3f} promised.")
    print(f"Difference: {reported - expected:+.3f} (95% interval {lower:+.3f} to {upper:+.3f}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--model", default="poisson-gamma")
    add("--features")
    add("--references", type=int, default=5, help="simulated references, or folds of the table")
    add("--speakers", type=int, help="in each reference")
    add("--cases", type=int, default=400, help="the most same-speaker cases")
    add("--table", nargs="+", help="real speakers, whose conditions are ignored")
    add("--strangers", nargs="+", metavar="TABLE", help="take the cases from another population")
    add("--sex", help="keep the tables' rows with this value of 'sex'")
    add("--seconds", type=float, nargs=2, default=(120, 120), help="known and questioned")
    add("--whole", action="store_true", help="use all of each speaker's recordings, uncut")
    add("--others", type=int, default=1, help="different-speaker cases for each speaker")
    add("--tidy", type=float, default=0, metavar="SHARE", help="delete that share of the fillers")
    add("--verbatim", action="store_true")
    add("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, cases = np.random.default_rng(args.seed), []
    folds = 1 if args.strangers else args.references
    for reference, held_out in (held_out_rounds if args.table else simulated_rounds)(args, rng):
        system = fvc.fit(reference, args.model, features=args.features, seed=args.seed)
        pairs = [
            [tidied(side, args.tidy, rng) for side in pair] for pair in own_pairs(held_out, args)
        ]
        pairs = [pairs[at] for at in rng.permutation(len(pairs))[: -(-args.cases // folds)]]
        cases += [
            run_case(system, known, pairs[(at + step) % len(pairs)][1], args.verbatim)
            for at, (known, _) in enumerate(pairs)
            for step in range(min(args.others + 1, len(pairs)))
        ]
    frame = pd.DataFrame(cases).reindex(
        columns=["known", "questioned", "log10_lr", "promised", "reason", "refusal"]
    )
    report_rates(frame)
    report_promise(frame.dropna(subset="log10_lr"), rng)
    for refusal in frame["refusal"][frame["reason"] == ATYPICAL].unique()[:3]:
        print(f"A refusal: {refusal}")


if __name__ == "__main__":
    with fvc.workers(jobs=1):
        main()
