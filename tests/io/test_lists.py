"""Lists, trials, keys, scores and settings, as people save them."""

from pathlib import Path

import numpy as np
import pytest

from ivtk.errors import IvtkError
from ivtk.io.lists import read_entries, read_map, read_numbers
from ivtk.io.outputs import Outputs
from ivtk.io.settings import read_settings
from ivtk.io.trial_files import read_key, read_scores, read_trials, write_key, write_scores
from ivtk.trials import Label, Scores, Trials

pytestmark = pytest.mark.usefixtures("sh")

SAVED = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "padded": lambda text: "  " + text.replace(" ", "   ").replace("\n", " \t\n "),
    "blank lines": lambda text: "\n\n" + text.replace("\n", "\n\n"),
    "unfinished": str.rstrip,
}
IDS = ["007", "1e3", "NA", "null", 'a"b', "é", "#1", "a,b"]


def write(text, name="list"):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def as_dict(trials, values):
    return {trials.name(n): values[n].item() for n in range(len(trials))}


@pytest.mark.parametrize("form", SAVED)
def test_untidy_lists_read_as_clean_ones(form):
    saved = SAVED[form]
    assert read_map("ark:" + write(saved("".join(f"{i} s{i}\n" for i in IDS)))) == {
        i: f"s{i}" for i in IDS
    }
    scores = read_scores(write(saved("".join(f"{i} {i} {n}.5\n" for n, i in enumerate(IDS)))))
    assert as_dict(scores.trials, scores.values) == {f"{i} {i}": n + 0.5 for n, i in enumerate(IDS)}


def test_paths_keep_their_spaces():
    assert list(read_entries(write("a  my files/a  b.wav \r\n"))) == [("a", "my files/a  b.wav")]


@pytest.mark.parametrize(
    ("read", "text", "phrase"),
    [
        (read_map, "a s\n".encode("utf-16"), "UTF-8"),
        (read_map, "a s\n".encode("utf-16-le"), "UTF-8"),
        (read_map, "a s\né s\n".encode("cp1252"), "line 2 is not UTF-8"),
        (read_map, "a,s\n", "one field"),
        (read_map, "a s\na t\n", "a is listed twice"),
        (read_map, "a s t\n", "one value"),
        (read_map, "\n", "empty"),
        (read_numbers, "a 1,5\n", "1,5"),
        (read_numbers, "a nan\n", "finite"),
        (read_scores, "m t 1\nm u\n", "line 2"),
        (read_scores, "m t 1\nm u 1 2\n", "line 2"),
        (read_scores, "m t 1,5\n", "1,5"),
        (read_scores, "m t nan\n", "finite"),
        (read_scores, "model test score\nm t 1\n", "header"),
        (read_scores, "m t 1\nm t 2\n", "'m t' is listed twice"),
        (read_key, "m t\n", "no labels"),
        (read_key, "m t maybe\n", "maybe"),
        (read_key, "1 t 0\n0 u 1\n", "--key-format"),
        (read_trials, "m;t;target\n", "fields"),
        (read_settings, "a: 1\na: 2\n", "twice"),
        (read_settings, "a:1\n", "space after the colon"),
        (read_settings, "a: &x [1]\nb: *x\n", "aliases"),
    ],
)
def test_ambiguous_lists_name_the_cause(read, text, phrase):
    with pytest.raises(IvtkError, match=f"list.*{phrase}"):
        read(write(text))


@pytest.mark.parametrize(
    "text",
    [
        "m x-a target\nn x-a nontarget\n",
        "m,x-a,Target\nn,x-a,NONTARGET\n",
        "1 m x-a\n0 n x-a\n",
        "speaker id,path,side,type,note\nm,sp12-01/x.sph,A,known_target,\nn,x.sph,a,nontarget,y\n",
    ],
)
def test_key_forms(text):
    key = read_key(write(text))
    assert as_dict(key.trials, key.labels) == {"m x-a": Label.TARGET, "n x-a": Label.NONTARGET}


def test_key_format_settles_an_ambiguous_key():
    write("1 t 0\n0 u 1\n")
    assert read_key("list", "kaldi").trials.name(0) == "1 t"
    assert read_key("list", "voxceleb").trials.name(0) == "t 0"


@pytest.mark.parametrize("name", ["out", "ark:out", "ark,t:out"])
def test_scores_and_keys_round_trip(name):
    key = read_key(write("".join(f"{m} {t} known_nontarget\n" for m in IDS for t in IDS if m < t)))
    values = np.random.default_rng(0).normal(size=len(key.trials)).astype(np.float32)
    with Outputs() as outputs:
        write_scores(outputs, name, Scores(key.trials, values))
        write_key(outputs, name + ".key", key)
    np.testing.assert_array_equal(read_scores(name).at(key.trials).astype(np.float32), values)
    again = read_key(name + ".key")
    assert as_dict(again.trials, again.labels) == as_dict(key.trials, key.labels)


@pytest.mark.parametrize("size", [4, 200])
def test_scores_join_by_key_in_dense_and_sparse_lists(size):
    names = [f"n{n}" for n in range(size)]
    scores = Scores(Trials(names, names, np.arange(size), np.arange(size)), np.arange(size))
    wanted = Trials(names[::-1], names, np.array([0, size - 2]), np.array([size - 1, 1]))
    assert scores.at(wanted).tolist() == [size - 1, 1]
    with pytest.raises(IvtkError, match="1 of 1 trials have no score, such as 'n0 n1'"):
        scores.at(Trials(names, names, np.array([0]), np.array([1])))


def test_both_forms_of_settings():
    kaldi = read_settings(write("# c\r\n--num_ceps=007 # c\r\n--snip-edges\r\n"))
    assert kaldi == read_settings(write("\ufeff---\nnum-ceps: 007\nsnip_edges: true\n"))
    assert kaldi == {"num-ceps": "007", "snip-edges": "true"}
