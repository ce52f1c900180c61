"""Draw each built-in model's graph for the manual, from its declaration. It needs Graphviz.

python examples/model_graphs.py docs/graphs
"""

import sys
from pathlib import Path

import pymc as pm

import bayes_fvc as fvc
from bayes_fvc.data.model_data import ModelData

FEATURES = {
    fvc.HierarchicalPoisson: ["um", "uh"],
    fvc.HierarchicalMultinomial: ["um", "uh"],
    fvc.HierarchicalLtf0: ["mean", "sd", "skew"],
}


def declarations() -> dict[str, pm.Model]:
    """Declare each model on 50 speakers, with one recording of two rows in each of two styles."""
    styles = ("interview", "telephone")
    return {
        kind.name: kind().declare(ModelData(fvc.design(kind.kind, names, 50, 1, conditions=styles)))
        for kind, names in FEATURES.items()
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for name, model in declarations().items():
        graph = pm.model_to_graphviz(model, graph_attr={"rankdir": "LR"})
        (folder / f"{name}.svg").write_bytes(graph.pipe(format="svg"))
