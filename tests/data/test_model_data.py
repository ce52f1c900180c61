import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayes_fvc.data.model_data import ModelData
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.table import read_table
from bayes_fvc.errors import RefusalError

FRAME = pd.DataFrame(
    {
        "speaker": ["b", "b", "b", "b", "a", "a"],
        "recording": ["m1", "m1", "m2", "m3", "m1", "m3"],
        "occasion": [1, 1, 1, 2, 1, 2],
        "condition": ["phone", "phone", "room", "room", "room", "phone"],
        "seconds": [60, 30, 60, 60, 60, 60],
        "uh": [1, 2, 3, 4, 5, 6],
        "noise/db": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5],
        "style": ["read", "read", "chat", "chat", "007", "chat"],
    }
)
COVARIATES = {"noise/db": np.zeros(1), "style": np.array([""])}


def recordings(frame=FRAME):
    return read_table(frame).recordings("counts", "uh", COVARIATES)


def test_index_arrays_lead_to_the_labels():
    data = ModelData(recordings())
    assert data.coords == {
        "speaker": ["a", "b"],
        "occasion": ["a/1", "a/2", "b/1", "b/2"],
        "recording": ["a/m1", "a/m3", "b/m1", "b/m2", "b/m3"],
        "row": [0, 1, 2, 3, 4, 5],
        "condition": ["phone", "room"],
    }
    assert data["uh"].tolist() == [5, 6, 1, 2, 3, 4]
    assert data.speaker_of_row.tolist() == [0, 0, 1, 1, 1, 1]
    assert data.speaker_of_occasion.tolist() == [0, 0, 1, 1]
    assert data.occasion_of_row.tolist() == [0, 1, 2, 2, 2, 3]
    assert data.recording_of_row.tolist() == [0, 1, 2, 2, 3, 4]
    assert data.condition_of_row.tolist() == [1, 0, 0, 0, 1, 1]


def test_new_recordings_keep_the_positions_of_the_references_conditions():
    data = ModelData(recordings().take([0]), ("phone", "room"))
    assert data.condition_of_row.tolist() == [1]


def test_what_the_table_lacks_is_named():
    data = ModelData(recordings(FRAME.drop(columns=["occasion", "condition"])))
    assert list(data.coords) == ["speaker", "recording", "row"]
    with pytest.raises(RefusalError, match="no 'occasion' column"):
        _ = data.occasion_of_row
    with pytest.raises(RefusalError, match="Did you mean 'seconds'"):
        data["second"]


def test_covariates_follow_their_rows_through_a_cut_and_a_file(tmp_path):
    recordings().cut(60).to_dataset().to_netcdf(tmp_path / "r.nc", engine="h5netcdf")
    data = ModelData(Recordings.from_dataset(xr.load_dataset(tmp_path / "r.nc")))
    assert data["noise/db"].tolist() == [4.5, 5.5, 0.5, 2.5, 3.5]
    assert data["style"].tolist() == ["007", "chat", "read", "chat", "chat"]


def test_an_empty_covariate_is_refused_by_its_cell():
    with pytest.raises(RefusalError, match="row 2, column 'style'"):
        recordings(FRAME.assign(style=["read", None, "chat", "chat", "chat", "chat"]))
