"""What `mvkd` and `two-level-normal` share: all but the distribution of speakers' true means.

A speaker's rows are normal about that speaker's true mean, with one covariance for everybody,
whichever recording they come from (Aitken & Lucy 2004).
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_fvc.closed_form.batches import Batch, batches
from bayes_fvc.closed_form.covariances import Estimates, Means, SpeakerSums
from bayes_fvc.closed_form.mixture import Mixture
from bayes_fvc.closed_form.reference import PairReferences, reference_for, refuse_few_speakers
from bayes_fvc.data.degeneracy import refuse_degenerate, refuse_huge
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.scoring import Evidence, Fitted, Model, Scores
from bayes_fvc.threads import in_threads


class TwoLevelModel(Model):
    """Rows within speakers, with a mixture of normal kernels for the speakers' true means."""

    kind = "measurements"

    @abstractmethod
    def mixture(self, estimates: Estimates, means: np.ndarray, weights: np.ndarray) -> Mixture:
        """Describe references (reference, speaker) of speakers with `means` (speaker, feature)."""

    def fit(self, reference: Recordings, seed: int = 0, leave_out: bool = True) -> TwoLevelFit:
        """Check `reference`. Its speakers can always be left out, and no seed is needed."""
        refuse_few_speakers(len(reference.speakers))
        _refuse_degenerate(reference)
        return TwoLevelFit(self, reference)

    def diagnostics(self, estimates: Estimates) -> dict[str, Any]:
        """Return the figures that only this model has."""
        return {}


@dataclass(frozen=True)
class TwoLevelFit(Fitted):
    """A two-level model with its reference corpus."""

    model: TwoLevelModel
    reference: Recordings

    def score(self, known: Recordings, questioned: Recordings) -> Scores:
        """Score all pairs of samples. A pair's speakers are left out of that pair's reference."""
        reference = reference_for(self.reference, known, questioned)
        left_out = PairReferences.of(reference, known, questioned)
        for side in (known, questioned):
            refuse_huge(side.values, side.features)
        sums = SpeakerSums(reference)
        known_means, questioned_means = Means.of(known), Means.of(questioned)
        scores = np.empty(left_out.of_trial.shape)
        repaired = np.zeros(len(left_out.pairs), dtype=bool)

        def score_batch(batch: Batch) -> None:
            references, of_block = np.unique(batch.reference, return_inverse=True)
            weights = left_out.weights(references)
            for degenerate in weights[sums.degenerate(weights)]:
                _refuse_remainder(reference, degenerate > 0)
            estimates = sums.estimate(weights)
            repaired[references] = estimates.repaired
            mixture = self.model.mixture(estimates[of_block], sums.means.mean, weights[of_block])
            scores[batch.known[:, :, None], batch.questioned[:, None, :]] = mixture.log10_lr(
                known_means[batch.known], questioned_means[batch.questioned]
            )

        in_threads(score_batch, batches(left_out, len(reference.features)))
        notes = left_out.notes()
        if repaired.any():
            notes += (
                "The between-speaker covariance was not positive definite for "
                f"{left_out.share(repaired)}. Its negative variances, on the axes that make it "
                "and the within-speaker covariance diagonal, were set to zero.",
            )
        return Scores((self.model.name,), scores[:, :, None], np.zeros(scores.shape), notes)

    def examine(self, known: Recordings, questioned: Recordings, seed: int) -> Evidence:
        """Score one sample against one, and again with the reference speakers resampled."""
        reference = reference_for(self.reference, known, questioned)
        weights = PairReferences.of(reference, known, questioned).resampled_weights(seed)
        score = self.score(known, questioned).log10_lr[0, 0]
        sums = SpeakerSums(reference)
        usable = ~sums.degenerate(weights)
        if usable.mean() < 0.5:
            raise RefusalError(
                "The variation within speakers rests on so few reference speakers that most "
                "resamples of them give no LR. Add speakers with several replicates, or use "
                "fewer features."
            )
        weights = weights[usable]
        mixture = self.model.mixture(sums.estimate(weights), sums.means.mean, weights)
        only = np.zeros((len(weights), 1), dtype=int)
        draws = mixture.log10_lr(Means.of(known)[only], Means.of(questioned)[only])
        by_feature = {name: self._alone(name, known, questioned) for name in reference.features}
        return Evidence(score, 0.0, draws[:, 0], by_feature)

    def simulate(self, design: Recordings, rng: np.random.Generator) -> Recordings:
        """Draw new speakers' rows. Recordings, durations and conditions make no difference."""
        estimates, mixture = self._whole()
        true_means = mixture.draw(len(design.speakers), rng)
        rows = rng.normal(true_means[design.row_speaker])
        values = estimates.mean[0] + np.linalg.solve(estimates.axes[0], rows.T).T
        return replace(design, features=self.reference.features, values=values)

    def diagnostics(self) -> dict[str, Any]:
        """Return the estimates on the whole reference, in the order and units of its features."""
        estimates, _ = self._whole()
        to_features = np.linalg.inv(estimates.axes[0])
        return {
            "n_speakers": len(self.reference.speakers),
            "features": list(self.reference.features),
            "mean": estimates.mean[0].tolist(),
            "within_covariance": (to_features @ to_features.T).tolist(),
            "between_covariance": (to_features * estimates.between[0] @ to_features.T).tolist(),
            "between_to_within_ratios": estimates.estimated_between[0, ::-1].tolist(),
            "between_repaired": bool(estimates.repaired[0]),
        } | self.model.diagnostics(estimates)

    def _whole(self) -> tuple[Estimates, Mixture]:
        sums = SpeakerSums(self.reference)
        weights = np.ones((1, len(self.reference.speakers)))
        estimates = sums.estimate(weights)
        return estimates, self.model.mixture(estimates, sums.means.mean, weights)

    def _alone(self, feature: str, known: Recordings, questioned: Recordings) -> float:
        reference, known, questioned = (
            recordings.with_features((feature,))
            for recordings in (self.reference, known, questioned)
        )
        return TwoLevelFit(self.model, reference).score(known, questioned).log10_lr.item()


def _refuse_degenerate(reference: Recordings) -> None:
    refuse_degenerate(reference.values, reference.features, reference.row_speaker)


def _refuse_remainder(reference: Recordings, stays: np.ndarray) -> None:
    # When the conditions compared are degenerate as they stand, no speaker is to blame.
    _refuse_degenerate(reference)
    try:
        _refuse_degenerate(reference.of_speakers(reference.speakers[stays]))
    except RefusalError as refusal:
        names = " and ".join(f"'{speaker}'" for speaker in reference.speakers[~stays])
        raise RefusalError(
            f"A trial of {names} needs a reference without them, and that one fails. {refusal}"
        ) from None
