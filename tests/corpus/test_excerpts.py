from itertools import pairwise

from ivtk.corpus.excerpts import sample_excerpts
from ivtk.io.datadir import DataDir

DATA = DataDir(
    {
        "wav.scp": {"call": "call.wav"},
        "segments": {"long": "call 100 160 1", "short": "call 3 5.5"},
        "utt2dur": {"long": "60", "short": "2.5"},
        "utt2spk": {"long": "ann", "short": "bob"},
    }
)


def test_excerpts_lie_apart_inside_their_utterance():
    excerpts = sample_excerpts(DATA, [10], 3, "-x", seed=0)
    excerpts.check("excerpts")
    fields = [excerpts.tables["segments"][f"long-x-{n}"].split() for n in (1, 2, 3)]
    spans = [(float(start), float(end)) for _, start, end, _ in fields]
    assert {(recording, channel) for recording, _, _, channel in fields} == {("call", "1")}
    assert all(round(end - start, 3) == 10 for start, end in spans)
    assert all(a <= b for a, b in pairwise([100, *(t for span in spans for t in span), 160]))
    assert excerpts.tables["segments"]["short-x-1"] == "call 3.000 5.500"
    assert (excerpts.utt2spk["short-x-1"], excerpts.tables["utt2orig"]["long-x-2"]) == (
        "bob",
        "long",
    )


def test_a_draw_depends_on_the_key_and_the_seed_alone():
    def drawn(data, seed):
        return sample_excerpts(data, [2, 4, 8], 1, "", seed).tables["segments"]["long-1"]

    assert drawn(DATA, 0) == drawn(DATA.subset(["long"]), 0) != drawn(DATA, 1)
