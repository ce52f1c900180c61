"""What a plain model may not do. Each is refused by name, before anything is compiled."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayes_fvc as fvc
from bayes_fvc.inference.general.fingerprint import function_hash
from bayes_fvc.inference.general.link import Link
from bayes_fvc.systems.specs import resolve


@pytest.fixture(scope="module")
def table():
    """Simulated: 12 speakers, each with 2 recordings of 3 rows."""
    rng, (speaker, recording, row) = np.random.default_rng(0), np.indices((12, 2, 3)).reshape(3, -1)
    return pd.DataFrame(
        {
            "speaker": speaker.astype(str),
            "recording": recording.astype(str),
            "replicate": row + 1,
            "f0": rng.normal(120, 10, 12)[speaker] + rng.normal(0, 5, len(row)),
            "slips": rng.poisson(3, len(row)),
            "channel": np.where(recording == 0, "phone", "studio"),
            "age": 20 + speaker,
        }
    )


def with_(mean=lambda data: 0, observed=lambda data: data["f0"], speakers=None, more=None):
    """Return a two-level normal model with one thing changed."""

    def model(data):
        with pm.Model(coords=data.coords) as m:
            centre = pm.Normal("centre", 120, 30)
            usual = speakers(data) if speakers else pm.Normal("usual", 0, 10, dims="speaker")
            if more:
                more(data, usual)
            mu = centre + usual[data.speaker_of_row] + mean(data)
            pm.Normal("pitch", mu, 5, observed=observed(data), dims="row")
        return m

    return model


def own_mean(data):
    return pd.Series(data["f0"]).groupby(data.speaker_of_row).transform("mean").to_numpy()


def by_label(data):
    labels, index = np.unique(data["channel"], return_inverse=True)
    return pm.Normal("effect", shape=len(labels))[index]


def centred_speakers(data):
    usual = pm.Normal("usual", 0, 10, dims="speaker")
    return usual - usual.mean()


REFUSED = {
    "density of 'pitch' changes with other speakers' rows": [
        with_(mean=lambda data: data["f0"].mean()),
        with_(observed=lambda data: data["f0"] / data["f0"].max()),
        with_(mean=lambda data: np.median(data["slips"])),
        with_(speakers=centred_speakers),
    ],
    "density of 'pitch' changes with the speaker's other recordings": [with_(mean=own_mean)],
    "prior of 'level' changes": [with_(mean=lambda data: pm.Normal("level", data["f0"].std()))],
    "size of 'effect' changes": [with_(mean=by_label)],
    "size of 'noise' changes": [with_(mean=lambda data: pm.Normal("noise", size=len(data["f0"])))],
    "'usual' has one joint density": [
        with_(speakers=lambda data: pm.ZeroSumNormal("usual", dims="speaker"))
    ],
    "'usual' is discrete": [with_(speakers=lambda data: pm.Poisson("usual", 3, dims="speaker"))],
    "'usual' is flat": [with_(speakers=lambda data: pm.Flat("usual", dims="speaker"))],
    "'pull' depends on 'usual'": [
        with_(more=lambda data, usual: pm.Potential("pull", -(usual**2)))
    ],
    "most of them in 'many'": [
        with_(
            more=lambda data, usual: pm.Normal(
                "many", dims=("row", "slot"), shape=(len(data["f0"]), 20)
            )
        )
    ],
    "density of 'pitch' is not finite": [
        with_(observed=lambda data: data["f0"] * np.inf ** (data["slips"] == 0))
    ],
    "Data in pitch contains missing values": [
        with_(observed=lambda data: np.log(data["f0"] - 120))
    ],
    "reads 'age', which differs between speakers": [with_(mean=lambda data: data["age"])],
    r"test_refusals.py, line \d+: .*no column 'f1'": [with_(mean=lambda data: data["f1"])],
    "must return its pm.Model": [lambda data: None],
}


@pytest.mark.parametrize(
    ("message", "model"), [(message, each) for message in REFUSED for each in REFUSED[message]]
)
def test_a_model_that_cannot_give_lrs_is_refused(table, message, model):
    with pytest.raises(fvc.RefusalError, match=message):
        fvc.fit(table, model)


def selected(table, model, features=None):
    return resolve(model).models[0].select(fvc.read_table(table), features)


def test_what_is_observed_is_a_feature_and_the_rest_are_covariates(table):
    model = with_(
        mean=lambda data: (data["channel"] == "phone") * data["slips"],
        observed=lambda data: np.log(data["f0"]),
    )
    found = selected(table, model)
    assert (found.kind, found.features) == ("measurements", ("f0",))
    assert {name: each.dtype.kind for name, each in found.covariates.items()} == {
        "channel": "U",
        "slips": "f",
    }
    with pytest.raises(fvc.RefusalError, match="observes f0, and the features asked for are slips"):
        selected(table, model, "slips")
    slip = table.astype({"slips": str})
    slip.loc[4, "slips"] = "3o"
    with pytest.raises(fvc.RefusalError, match="row 5, column 'slips': '3o' is not a number"):
        selected(slip, model)


def test_a_transformed_feature_has_its_jacobian_and_its_inverse(table):
    model = with_(observed=lambda data: np.log(data["f0"]))
    recordings = selected(table, model)
    link, f0 = Link(model, recordings, ("",)), recordings.values[:, 0]
    np.testing.assert_allclose(link.log_jacobian(), -np.log(f0), atol=1e-6)
    wanted = np.geomspace(10, 5000, len(f0))
    np.testing.assert_allclose(link.invert({"pitch": np.log(wanted)})[:, 0], wanted, rtol=1e-7)


@pytest.mark.parametrize(
    "model",
    [
        with_(observed=lambda data: data["f0"] + data["slips"]),
        with_(mean=lambda data: data["f0"] / 2),
    ],
)
def test_features_that_do_not_follow_from_the_observations_are_not_simulated(table, model):
    with pytest.raises(fvc.RefusalError, match="cannot simulate"):
        Link(model, selected(table, model), ("",)).invert({"pitch": table["f0"].to_numpy()})


def test_a_function_is_known_by_what_it_does_and_not_by_its_name():
    def hashed(source):
        exec(source, names := {})
        return function_hash(names["model"])

    source = "SD = 1.0\ndef helper(): return SD\ndef model(data): return [helper() for _ in data]"
    assert hashed(source) == hashed(f"\n\n{source}")
    assert hashed(source) != hashed(source.replace("1.0", "2.0"))
    assert function_hash(with_(mean=own_mean)) != function_hash(with_(mean=by_label))
