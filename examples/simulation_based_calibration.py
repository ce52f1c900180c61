"""Simulation-based calibration of the built-in hierarchical models. All data are simulated.

python examples/simulation_based_calibration.py -o calibration
"""

import argparse
import json
from pathlib import Path

import bayes_fvc

STYLES = ("interview", "telephone")
# Each speaker has one recording in each style. Small corpora are quick, and lean on the priors.
DESIGNS = {
    "hierarchical-poisson": bayes_fvc.design("counts", ["um"], 24, 1, conditions=STYLES),
    "hierarchical-multinomial": bayes_fvc.design(
        "counts", ["um", "uh"], 20, 1, rows=2, seconds=30, conditions=STYLES
    ),
    "hierarchical-ltf0": bayes_fvc.design(
        "measurements", ["level", "spread", "skew"], 24, 1, rows=4, seconds=30, conditions=STYLES
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", help="NAME[:option=value]; default: all three")
    parser.add_argument("--corpora", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--scheduler", help="the address of a Dask cluster")
    parser.add_argument("-o", "--output", type=Path, help="a folder for ranks, verdicts and plots")
    args = parser.parse_args()

    for model in args.model or DESIGNS:
        name = model.partition(":")[0]
        if name not in DESIGNS:
            parser.error(f"choose --model from {', '.join(DESIGNS)}")
        with bayes_fvc.workers(args.jobs, args.scheduler):
            result = bayes_fvc.simulation_based_calibration(
                model, DESIGNS[name], args.corpora, seed=args.seed
            )
        print(result, flush=True)
        for failure in result.failures:
            print(f"Corpus {failure['corpus']} failed: {failure['reason']}")
        if args.output:
            args.output.mkdir(parents=True, exist_ok=True)
            stem = args.output / model.replace(":", "-")
            result.ranks.join(result.cases).to_csv(f"{stem}.csv", index_label="corpus")
            Path(f"{stem}.json").write_text(json.dumps(result.to_dict(), indent=2))
            result.plot().figure.savefig(f"{stem}.png", dpi=150)


if __name__ == "__main__":
    main()
