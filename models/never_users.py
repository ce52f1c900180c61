"""A research variant: a share of speakers never use a type at all, and the rest are as usual.

bayes-fvc rank TABLE --model hierarchical-poisson --model models/never_users.py
"""

from bayes_fvc import HierarchicalPoisson, Prior

# A log rate at which a count of zero is certain, to double precision.
NEVER = -40.0


class NeverUsers(HierarchicalPoisson):
    name = "never-users"

    def default_priors(self):
        return super().default_priors() | {"never_share": Prior("Beta", alpha=1.0, beta=9.0)}

    def speaker_nodes(self, xp, theta, grid):
        log_rate, log_weight = super().speaker_nodes(xp, theta, grid)
        # The lowest node lies so far out that the integral does not need it. It stands for "never".
        lowest = xp.equal(grid.speaker.z, grid.speaker.z.min())
        users = xp.log1p(-theta.never_share) + log_weight
        never = xp.logaddexp(xp.log(theta.never_share), users)
        return xp.where(lowest, NEVER, log_rate), xp.where(lowest, never, users)

    def simulate(self, rng, theta, design):
        uses = rng.random(len(design.speakers)) >= theta.never_share
        return (
            super().simulate(rng, theta, design) * uses[design.speaker_index][design.row_recording]
        )
