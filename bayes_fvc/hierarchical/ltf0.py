"""`hierarchical-ltf0`: long-term F0, or any measurements, at three levels.

Each covariance is A diag(sd^2) A', with A unit lower triangular (its `loading`), which can reach
any covariance. A between-speaker sd may shrink to zero, and then its direction is no evidence.
Parameters are on the standardised scale, where the reference's rows have unit covariance.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_fvc.data.model_data import ModelData
from bayes_fvc.hierarchical.measurements import LABEL, MeasurementModel
from bayes_fvc.integration.arrays import Array, Arrays
from bayes_fvc.integration.factor import Named
from bayes_fvc.integration.normal import Levels
from bayes_fvc.integration.priors import Prior
from bayes_fvc.lazy import Library

pm, pt = Library("pymc"), Library("pytensor.tensor")

_FEATURE, _PAIR, _BY_CONDITION = ("feature",), ("feature_pair",), ("feature", "condition")


@dataclass(frozen=True, kw_only=True)
class HierarchicalLtf0(MeasurementModel):
    """Full covariances at every level, with compensation for mismatched conditions."""

    name = "hierarchical-ltf0"
    recording_level: bool = True
    condition_effects: bool = True

    def default_priors(self) -> dict[str, Prior]:
        priors = {
            "mean": Prior("Normal", _FEATURE, mu=0.0, sigma=1.0),
            "speaker_sd": Prior("HalfStudentT", _FEATURE, nu=3.0, sigma=0.25),
            "speaker_loading": Prior("Normal", _PAIR, mu=0.0, sigma=0.3),
            "replicate_sd": Prior("LogNormal", _FEATURE, mu=-0.5, sigma=1.0),
            "replicate_loading": Prior("Normal", _PAIR, mu=0.0, sigma=1.0),
        }
        if self.recording_level:
            priors["recording_sd"] = Prior("Gamma", _FEATURE, alpha=2.0, beta=5.0)
            priors["recording_loading"] = Prior("Normal", _PAIR, mu=0.0, sigma=0.5)
        if self.condition_effects:
            priors["condition_shift"] = Prior("ZeroSumNormal", _BY_CONDITION, sigma=1.0)
            priors["replicate_log_scale"] = Prior("ZeroSumNormal", _BY_CONDITION, sigma=0.4)
        if self.condition_effects and self.recording_level:
            priors["recording_log_scale"] = Prior("ZeroSumNormal", _BY_CONDITION, sigma=0.4)
        return priors

    def declare(self, data: ModelData) -> Any:
        size, condition = len(data.features), data.condition_of_recording
        with pm.Model(coords=data.coords | {"feature": data.features}) as model:
            theta = self.population(data)  # the priors above

            def root(sd: Array, loading: Array) -> Array:
                below = self.loadings(loading, data.features)
                return pt.eye(size)[np.tril_indices(size, -1)].set(below) * sd

            z = pm.Normal("speaker_z", dims=("speaker", "feature"))
            mean = theta.mean + z @ root(theta.speaker_sd, theta.speaker_loading).T
            mean = pm.Deterministic("speaker_mean", mean, dims=("speaker", "feature"))

            mean = mean[data.speaker_of_recording]
            if self.recording_level:
                z = pm.Normal("recording_z", dims=("recording", "feature"))
                if self.condition_effects:
                    z *= pt.exp(theta.recording_log_scale.T[condition])
                mean += z @ root(theta.recording_sd, theta.recording_loading).T

            # A row's exposure is its length over that of a typical replicate.
            sd = theta.replicate_sd / np.sqrt(data.recordings.exposure)[:, None]
            if self.condition_effects:
                mean += theta.condition_shift.T[condition]
                sd *= pt.exp(theta.replicate_log_scale.T[data.condition_of_row])
            pm.MvNormal(
                LABEL,
                mean[data.recording_of_row],
                chol=root(sd[:, None], theta.replicate_loading),
                observed=np.column_stack([data[feature] for feature in data.features]),
                dims=("row", "feature"),
            )
        return model

    def loadings(self, values: Array, features: tuple[str, ...]) -> Array:
        """Return the loading of each feature on every earlier one. Here all are parameters."""
        return values

    def levels(self, xp: Arrays, theta: Named, shape: Named) -> Levels:
        """Give the same model in the form that fits and LRs integrate exactly."""

        def root(level: str) -> Array:
            sd, loading = getattr(theta, f"{level}_sd"), getattr(theta, f"{level}_loading")
            shared = (shape.unit_triangle(loading) * sd[:, None])[..., None]
            if level == "speaker" or not self.condition_effects:
                return shared
            return shared * xp.exp(getattr(theta, f"{level}_log_scale"))[:, None]

        speaker = root("speaker")
        return Levels(
            mean=theta.mean[..., None] + (theta.condition_shift if self.condition_effects else 0.0),
            speaker=speaker,
            recording=root("recording") if self.recording_level else 0.0 * speaker,
            replicate=root("replicate"),
        )
