"""Mutated files give a result or an IvtkError. IVTK_FUZZ_ROUNDS lengthens the run."""

import os
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from ivtk.backend.transform import Transform
from ivtk.errors import IvtkError
from ivtk.io.kaldi_models import encode_kaldi_model, read_kaldi_model
from ivtk.io.lists import read_groups, read_numbers
from ivtk.io.models import load_model, save_model
from ivtk.io.outputs import Outputs
from ivtk.io.settings import read_settings
from ivtk.io.specifiers import parse_rspecifier, parse_wspecifier
from ivtk.io.tables import read_table, read_vectors
from ivtk.io.trial_files import read_key, read_scores
from ivtk.ivector.statistics import Statistics
from tests.helpers import load, save

ROUNDS = int(os.environ.get("IVTK_FUZZ_ROUNDS", 300))
SPLICES = [b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\0", b"\n", b" ", b"[", b"]", b",", b"nan", b":"]
MATRIX = np.arange(36, dtype=np.float32).reshape(12, 3)


def table(options, records, compress=False):
    save(f"{options}:seed", records, compress)
    return Path("seed").read_bytes()


def script():
    save("ark,scp:kept.ark,kept.scp", {"a": MATRIX, "b": MATRIX})
    return Path("kept.scp").read_bytes().replace(b"\n", b"[0:3,1:2]\n", 1)


def model():
    with Outputs() as outputs:
        save_model(outputs.open("seed"), Transform(np.eye(2), np.ones(2), True))
    return Path("seed").read_bytes()


def statistics():
    found = Statistics("ab" * 8, np.arange(2), np.ones(2), np.ones((2, 3)))
    return table("ark", {"a": found.to_matrix()})


def text():
    return Path("f").read_bytes().decode(errors="replace")


CASES = {
    "binary": (lambda: table("ark", {"a": MATRIX, "b": np.ones(3)}), lambda: load("ark:f")),
    "compressed": (
        lambda: table("ark", {"a": MATRIX, "b": MATRIX[:2]}, True),
        lambda: load("ark:f"),
    ),
    "text": (lambda: table("ark,t", {"a": MATRIX[:2], "b": MATRIX[0]}), lambda: load("ark:f")),
    "vectors": (
        lambda: table("ark", dict(zip("abc", MATRIX, strict=False))),
        lambda: read_vectors("ark:f"),
    ),
    "script": (script, lambda: load("scp:f")),
    "statistics": (statistics, lambda: [Statistics.from_matrix(m) for _, m in read_table("ark:f")]),
    "model": (model, lambda: load_model("f", Transform)),
    "kaldi": (
        lambda: encode_kaldi_model(
            ["FullGMM", "WEIGHTS", np.ones(1), "INV_COVARS", np.eye(2)[None], "/FullGMM"]
        ),
        lambda: read_kaldi_model("f"),
    ),
    "groups": (lambda: b"s a b\nt c\n", lambda: read_groups("f")),
    "numbers": (lambda: b"a 1.5\nb 2\n", lambda: read_numbers("f")),
    "scores": (lambda: b"m t 1.5\nm u -2\n", lambda: read_scores("f")),
    "score matrix": (
        lambda: table("ark", {"model:m": np.zeros((1, 1)), "test:t": np.ones((1, 1))}),
        lambda: read_key("ark:f"),
    ),
    "key": (lambda: b"m t target\n0 u nontarget\n", lambda: read_key("f")),
    "nist": (
        lambda: b"id,path,side,type\nm,x.sph,a,target\nn,y.sph,b,target\n",
        lambda: read_key("f"),
    ),
    "yaml": (lambda: b"a: [1, 2]\nb: {c: 'd'}\n", lambda: read_settings("f")),
    "rspecifier": (lambda: b"ark,s,cs:a.ark", lambda: parse_rspecifier(text())),
    "wspecifier": (lambda: b"ark,t,scp:a.ark,a.scp", lambda: parse_wspecifier(text())),
}


@pytest.mark.parametrize("case", CASES)
def test_mutations(sh, case):
    make, read = CASES[case]
    seed, rng = make(), random.Random(case)
    Path("f").write_bytes(seed)
    assert read()
    for _ in range(ROUNDS):
        data = bytearray(seed)
        for _ in range(rng.randint(1, 3)):
            at, new = (
                rng.randrange(len(data) + 1),
                rng.choice([*SPLICES, *[rng.randbytes(1)] * 8, b""]),
            )
            data[at : at + rng.choice([0, len(new), len(new), 9])] = new
        # An scp entry that ends in a bar is a command, and mutated ones must not run.
        Path("f").write_bytes(data.replace(b"|", b"!") if case == "script" else data)
        with suppress(IvtkError):
            read()
