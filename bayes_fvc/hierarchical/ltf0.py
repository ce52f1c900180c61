"""`hierarchical-ltf0`: long-term F0, or any measurements, at three levels.

    speaker    ~ Normal(`mean`, B)
    recording  ~ Normal(speaker + the condition's shift, R of the condition)
    replicate  ~ Normal(recording, W of the condition x typical seconds / seconds)

Each covariance is A diag(sd^2) A', with A unit lower triangular (its `loading`), which can reach
any covariance. A between-speaker sd may shrink to zero, and then its direction is no evidence.
Parameters are on the standardised scale, where the reference's rows have unit covariance.
"""

from dataclasses import dataclass

from bayes_fvc.hierarchical.measurements import Levels, MeasurementModel
from bayes_fvc.integration.arrays import Array, Arrays
from bayes_fvc.integration.factor import Named
from bayes_fvc.integration.priors import Prior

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

    def levels(self, xp: Arrays, theta: Named, shape: Named) -> Levels:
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
