import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from ivtk.backend.plda import Plda
from ivtk.backend.transform import Transform
from ivtk.errors import IvtkError
from ivtk.io.models import load_model, save_model
from ivtk.io.outputs import Outputs
from ivtk.ivector.ubm import Ubm

PLDA = Plda(Transform(np.eye(2, 3), np.ones(2), True), np.zeros(2), np.eye(2), np.ones(2))


@pytest.fixture(autouse=True)
def model(sh):
    with Outputs() as outputs:
        save_model(outputs.open("model"), PLDA, {"iters": 3}, "abc")


def rewrite(member, data):
    with zipfile.ZipFile("model") as old, zipfile.ZipFile("changed", "w") as new:
        for name in old.namelist():
            new.writestr(name, data if name == member else old.read(name))


@pytest.mark.parametrize("name", ["model", "cat model |"])
def test_round_trip(name):
    plda, header = load_model(name, Plda)
    assert (header.version, header.settings, header.depends_on) == (1, {"iters": 3}, "abc")
    assert plda.transform.normalize_output is True
    np.testing.assert_array_equal(plda.transform.matrix, PLDA.transform.matrix)


def test_numpy_opens_it_without_pickle():
    with np.load("model", allow_pickle=False) as members:
        np.testing.assert_array_equal(members["psi"], PLDA.psi)


def test_the_wrong_kind_is_named():
    with pytest.raises(IvtkError, match=r"model.*'plda' where 'ubm'"):
        load_model("model", Ubm)


def test_a_later_version_asks_for_an_upgrade():
    rewrite("header.json", json.dumps({"version": 2}))
    with pytest.raises(IvtkError, match="upgrade"):
        load_model("changed", Plda)


def test_object_arrays_are_refused():
    data = io.BytesIO()
    np.save(data, np.array([{}, {}]), allow_pickle=True)
    rewrite("psi.npy", data.getvalue())
    with pytest.raises(IvtkError, match="numbers"):
        load_model("changed", Plda)


def test_a_flipped_bit_is_noticed():
    data = bytearray(Path("model").read_bytes())
    data[data.rindex(np.float64(1).tobytes())] ^= 1
    Path("model").write_bytes(data)
    with pytest.raises(IvtkError, match="damaged"):
        load_model("model", Plda)
