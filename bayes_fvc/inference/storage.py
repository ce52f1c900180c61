"""A sampled fit to and from a DataTree in ArviZ's layout."""

from __future__ import annotations

import json

import numpy as np
import xarray as xr

from bayes_fvc.data.model_data import observed_dataset
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.inference.declared import DeclaredModel
from bayes_fvc.inference.draws import SAMPLE, Constants, Draws, FactorFit, Refit
from bayes_fvc.inference.population import FittedPopulation
from bayes_fvc.integration.factor import Theta, flatten, unflatten


def to_tree(fit: FittedPopulation) -> xr.DataTree:
    """Return the groups that ArviZ reads, and `factors`, `constants` and any `refits_N`."""
    draws, chains = [each.draws for each in fit.fits.values()], fit.model.chains
    sample = {"chain": np.arange(chains), "draw": np.arange(len(draws[0].log_prior) // chains)}
    speakers, factors = {"speaker": fit.reference.speakers}, {"factor": list(fit.fits)}

    def by_chain(values: np.ndarray, *dims: str) -> xr.Variable:
        return xr.Variable((*SAMPLE, *dims), values.reshape(chains, -1, *values.shape[1:]))

    def by_factor(arrays: list[np.ndarray], *dims: str) -> xr.Variable:
        return by_chain(np.stack(arrays, axis=-1), *dims, "factor")

    stats = {name: by_factor([each.stats[name] for each in draws]) for name in draws[0].stats}
    # ArviZ takes one of each for the whole model. The factors are independent, so energies add.
    stats["factor_energy"] = stats["energy"]
    stats |= {
        "energy": stats["energy"].sum("factor"),
        "diverging": stats["diverging"].any("factor"),
    }
    log_likelihood = by_chain(fit.log_likelihood(), "speaker")
    densities = {
        "log_likelihood": by_factor([each.log_likelihood for each in draws], "speaker"),
        "log_prior": by_factor([each.log_prior for each in draws]),
    }
    posterior = {
        name: xr.DataArray(by_chain(each.to_numpy(), *map(str, each.dims[1:])), each.coords)
        for name, each in fit.posterior().items()
    }
    notes = {"diagnostics": [each.diagnostics for each in draws], "leave_out": fit.can_leave_out}
    groups = {
        "posterior": xr.Dataset(posterior, sample),
        "sample_stats": xr.Dataset(stats, sample | factors),
        "log_likelihood": xr.Dataset({"reference": log_likelihood}, sample | speakers),
        "log_prior": xr.Dataset({"parameters": densities["log_prior"].sum("factor")}, sample),
        "observed_data": observed_dataset(fit.reference, fit.reference.values),
        "factors": xr.Dataset(densities, speakers | factors, {"json": json.dumps(notes)}),
        "constants": xr.Dataset(
            {
                name: ([f"{name}_{axis}" for axis in range(value.ndim)], value)
                for name, value in fit.constants.items()
            }
        ),
    }
    for number, each in enumerate(fit.fits.values()):
        if each.refits:
            refits = _refits_dataset(each.refits, len(fit.reference.speakers))
            groups[f"refits_{number}"] = _without_repeats(refits, each.draws)
    return xr.DataTree.from_dict(groups)


def from_tree(
    model: DeclaredModel, reference: Recordings, tree: xr.DataTree
) -> tuple[Constants, dict[str, FactorFit], bool]:
    """Reverse `to_tree`, giving the constants, the fits, and whether speakers can be left out."""
    constants = {str(name): array.to_numpy() for name, array in tree["constants"].data_vars.items()}
    notes, posterior = json.loads(tree["factors"].attrs["json"]), tree["posterior"].to_dataset()
    views, fits = model.encode(reference, constants), {}
    for number, (label, factor) in enumerate(model.factors(reference.features).items()):
        by_factor = tree["factors"].to_dataset().sel(factor=label)
        log_prior, theta = by_factor["log_prior"].to_numpy().ravel(), {}
        for name, coords in factor.parameters(views[label]).items():
            shape = (len(log_prior), *map(len, coords.values()))
            theta[name] = np.zeros(shape)
            if name in posterior:
                others = set(posterior[name].dims) - {*SAMPLE, *coords}
                chosen = posterior[name].sel(dict.fromkeys(others, label))
                # A factor may have only some of the labels along one of its own dims.
                some = {dim: own for dim, own in coords.items() if len(own) < chosen.sizes[dim]}
                chosen = chosen.sel(some)
                theta[name] = np.ascontiguousarray(chosen.to_numpy().reshape(shape))
        stats = tree["sample_stats"].to_dataset().sel(factor=label)
        if "factor_energy" in stats:
            stats = stats.drop_vars("energy").rename(factor_energy="energy")
        draws = Draws(
            theta,
            by_factor["log_likelihood"].to_numpy().reshape(len(log_prior), -1),
            log_prior,
            {str(name): values.to_numpy().ravel() for name, values in stats.items()},
            notes["diagnostics"][number],
        )
        group = tree.children.get(f"refits_{number}")
        refits = () if group is None else _refits(_with_repeats(group.to_dataset(), draws), theta)
        fits[label] = FactorFit(draws, refits)
    return constants, fits, notes["leave_out"]


def _refits_dataset(refits: tuple[Refit, ...], n_speakers: int) -> xr.Dataset:
    """Lay the refits end to end. Those that are reweighted come first."""
    weighted = [each.log_likelihood for each in refits if each.log_likelihood is not None]
    return xr.Dataset(
        {
            "n_draws": ("refit", [len(each.log_prior) for each in refits]),
            "n_pairs": ("refit", [len(each.pairs) for each in refits]),
            "left_out": (
                ("refit", "speaker"),
                np.array([np.isin(np.arange(n_speakers), each.left_out) for each in refits]),
            ),
            "pairs": (("pair", "side"), np.vstack([each.pairs for each in refits])),
            "theta": (("draw", "parameter"), np.vstack([flatten(each.theta) for each in refits])),
            "log_prior": ("draw", np.concatenate([each.log_prior for each in refits])),
            "log_weight": ("draw", np.concatenate([each.log_weight for each in refits])),
            "log_likelihood": (
                ("weighted_draw", "speaker"),
                np.vstack([np.empty((0, n_speakers), np.float32), *weighted]),
            ),
        }
    )


def _repeatable(draws: Draws) -> dict[str, np.ndarray]:
    return {"theta": flatten(draws.theta), "log_likelihood": draws.log_likelihood}


def _without_repeats(dataset: xr.Dataset, draws: Draws) -> xr.Dataset:
    """Store a draw that the main fit has too as its position there. Others have -1."""
    for name, rows in _repeatable(draws).items():
        whole, place = dataset[name], {row.tobytes(): at for at, row in enumerate(rows)}
        source = np.array([place.get(row.tobytes(), -1) for row in whole.to_numpy()], dtype=int)
        dataset[name] = (f"own_{whole.dims[0]}", whole.dims[1]), whole.to_numpy()[source < 0]
        dataset[f"{name}_source"] = whole.dims[0], source
    return dataset


def _with_repeats(dataset: xr.Dataset, draws: Draws) -> xr.Dataset:
    """Reverse `_without_repeats`. Files of earlier versions hold every draw."""
    for name, rows in _repeatable(draws).items():
        if (source := dataset.get(f"{name}_source")) is not None:
            whole = rows[source]
            whole[source < 0] = dataset[name]
            dataset[name] = (*source.dims, dataset[name].dims[1]), whole
    return dataset


def _refits(dataset: xr.Dataset, like: Theta) -> tuple[Refit, ...]:
    def split(name: str, sizes: str) -> list[np.ndarray]:
        return np.split(dataset[name].to_numpy(), np.cumsum(dataset[sizes].to_numpy())[:-1])

    return tuple(
        Refit(
            np.flatnonzero(left_out),
            pairs,
            unflatten(theta, {name: values.shape[1:] for name, values in like.items()}),
            log_prior,
            log_likelihood if len(log_likelihood) else None,
            log_weight,
        )
        for left_out, pairs, theta, log_prior, log_likelihood, log_weight in zip(
            dataset["left_out"].to_numpy(),
            split("pairs", "n_pairs"),
            *(
                split(name, "n_draws")
                for name in ("theta", "log_prior", "log_likelihood", "log_weight")
            ),
            strict=True,
        )
    )
