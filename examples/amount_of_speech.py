"""How good is each kind of evidence, and their fusion, for each amount of speech?

Every amount is measured on the same recordings: those that are as long as the largest. Without a
corpus folder, it uses the timed words of the AMI men that ship with the package.

    python examples/amount_of_speech.py [CORPUS] [--where study=1] -o amount.png
"""

import argparse

import pandas as pd
from matplotlib.figure import Figure

import bayes_fvc as fvc
from bayes_fvc.data.examples import AMI_WORDS
from bayes_fvc.features.corpus_folder import CorpusFolder

FUSED = "fused"
KEY = ["speaker", "recording"]


def long_enough(table: pd.DataFrame, seconds: float) -> pd.DataFrame:
    return table[table.groupby(KEY)["seconds"].transform("sum") >= seconds]


def study(tables: dict[str, pd.DataFrame], amounts: list[float], **options) -> pd.DataFrame:
    """Return the calibrated Cllr by amount and evidence, with the fusion's 95% interval."""
    corpus = {name: long_enough(table, max(amounts)) for name, table in tables.items()}
    rows = {}
    for system in fvc.validate(corpus, seconds=amounts, **options).to_dict()["systems"]:
        alone = {part["evidence"]: part["cllr"] for part in system.get("parts", ())}
        lower, upper = system["intervals"]["cllr"]
        rows[system["seconds"]] = alone | {FUSED: system["cllr"], "lower": lower, "upper": upper}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("seconds")


def plot(results: pd.DataFrame, title: str) -> Figure:
    figure = Figure((6.4, 4), layout="constrained")
    ax, seconds = figure.subplots(), results.index
    ax.fill_between(seconds, results["lower"], results["upper"], color="black", alpha=0.1, lw=0)
    for name, marker in zip(results.columns.drop(["lower", "upper"]), "s^Dov<>", strict=False):
        style = {"color": "black", "linewidth": 2.2} if name == FUSED else {}
        ax.plot(seconds, results[name], marker=marker, label=name, **style)
    ax.set(xlabel="seconds of speech in each recording", ylabel="Cllr (lower is better)")
    ax.set(xticks=seconds, ylim=(0, 1), title=title)
    ax.grid(axis="y", alpha=0.3)
    ax.legend(loc="lower left", ncols=4, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", help="a folder from 'bayes-fvc extract all'")
    parser.add_argument("--seconds", type=float, nargs="+", default=[30, 60, 90, 120])
    parser.add_argument("--where", action="append")
    parser.add_argument("--evidence")
    parser.add_argument("--title", default="")
    parser.add_argument("-o", "--output", default="amount.png")
    args = parser.parse_args()
    if args.corpus:
        paths = CorpusFolder.at(args.corpus).tables
        tables = {name: fvc.read_table(path).rows for name, path in paths.items()}
    else:
        tables = fvc.extract_all(AMI_WORDS / "words.parquet").tables
    results = study(tables, args.seconds, where=args.where, evidence=args.evidence)
    print(results.to_string(float_format="{:.3f}".format))
    plot(results, args.title).savefig(args.output, dpi=130)


if __name__ == "__main__":
    main()
