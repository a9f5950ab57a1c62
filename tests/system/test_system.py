"""The robust recipe, run once on synthetic voices, and the system that it leaves."""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from ivtk.errors import IvtkError
from ivtk.io.lists import read_groups, read_map
from ivtk.io.models import load_model, save_model
from ivtk.io.outputs import Outputs
from ivtk.system import SpeakerSystem
from ivtk.system.storage import Manifest
from tests.conftest import Shell
from tests.helpers import RECIPES, ROOT, read_score_lines, write_map

SETTINGS = """\
recipe: {speeds: 1.0 1.1, cohort-speeds: 1.0 1.1, copies: add-reverb+filter-channel}
sample-segments.train: {duration: 3}
train-ubm: {num-gauss: 8, num-frames: 10000}
train-nap: {rank: 5}
score-cosine: {cohort-top: 10}
tabulate-results: {bootstrap: 0}
make-report: {bootstrap: 0}
"""
RUN = f"'{RECIPES}/robust/run.sh' --size demo --config settings.yaml task work"


@pytest.fixture(scope="module")
def done(tmp_path_factory, tiny):
    """Eval has no labels, a broken side table, a silent test and a model of two recordings."""
    folder = tmp_path_factory.mktemp("robust")
    Shell()(f"ivtk make-protocol --min-duration 1 '{tiny}/corpus' task", cwd=folder)
    (folder / "task/noise").mkdir()
    shutil.copy(next((tiny / "noise/train").iterdir()), folder / "noise.wav")
    write_map(folder / "task/noise/wav.scp", {"noise": "noise.wav"})
    soundfile.write(folder / "silence.wav", np.zeros(16000), 8000)
    enroll, test = (folder / "task/eval" / side for side in ("enroll", "test"))
    model = min(read_groups(f"{enroll}/spk2utt"))
    samples, rate = soundfile.read(tiny / "corpus/eval" / model / "s2/speech.wav")
    soundfile.write(folder / "extra.flac", soxr.resample(samples[: 4 * rate], rate, 16000), 16000)
    for side, key, audio, speaker in (
        (enroll, "extra", "extra.flac", model),
        (test, "silence", "silence.wav", "silence"),
    ):
        write_map(side / "wav.scp", read_map(f"{side}/wav.scp") | {key: audio})
        write_map(side / "utt2spk", read_map(f"{side}/utt2spk") | {key: speaker})
    (test / "utt2cond").write_bytes(b"\xff\0")
    trials = folder / "task/eval/trials"
    pairs = [line.rsplit(maxsplit=1)[0] for line in trials.read_text().splitlines()]
    trials.write_text("".join(f"{pair}\n" for pair in [*pairs, f"{model} silence"]))
    (folder / "settings.yaml").write_text(SETTINGS)
    assert "eval-test-silence" in Shell()(RUN, cwd=folder).stderr
    shutil.copytree(folder / "work/system", folder / "moved")
    return folder


@pytest.fixture
def system(done, sh, monkeypatch):
    monkeypatch.chdir(done)
    return SpeakerSystem.load("moved")


def enrolments(name):
    files, speakers = (read_map(f"task/{name}/enroll/{table}") for table in ("wav.scp", "utt2spk"))
    return {
        m: [files[u] for u in files if speakers[u] == m] for m in sorted(set(speakers.values()))
    }


def first_trial():
    model, test = Path("task/eval/trials").read_text().split()[:2]
    return model, test, enrolments("eval")[model], read_map("task/eval/test/wav.scp")[test]


def test_the_recipe_scores_every_trial_and_resumes(system, sh):
    for name in ("dev", "eval"):
        listed = Path(f"task/{name}/trials").read_text().splitlines()
        scores = read_score_lines(f"work/scores.{name}")
        assert list(scores) == [tuple(line.split()[:2]) for line in listed]
    assert list(scores.values())[-1] == 0  # the silent test
    assert "Subsystems and their fusion" in Path("work/report.html").read_text()
    assert sh(RUN).stderr.count("up to date") == 9


@pytest.mark.parametrize("name", ["dev", "eval"])
def test_the_system_gives_the_recipes_scores(system, name):
    models, tests = enrolments(name), read_map(f"task/{name}/test/wav.scp")
    for (model, test), score in read_score_lines(f"work/scores.{name}").items():
        if test != "silence":
            assert system.verify(models[model], tests[test]).llr == pytest.approx(score, abs=2e-3)


def test_targets_score_higher(system):
    scores = read_score_lines("work/scores.eval")
    speakers = read_map("task/eval/test/utt2spk")
    same = np.array([speakers[test] == model for model, test in scores])
    values = np.array(list(scores.values()))
    assert values[same].mean() > values[~same].mean() + 1


def test_verify_prints_the_ratio_and_decides_by_prior_and_costs(system, sh):
    model, test, enroll, audio = first_trial()
    files = " ".join(["moved", *enroll, audio])
    expected = read_score_lines("work/scores.eval")[model, test]
    found = json.loads(sh(f"ivtk verify --json --p-target 0.2 --c-miss 3 {files}").stdout)
    assert found["llr"] == pytest.approx(expected, abs=2e-3)
    assert found["threshold"] == pytest.approx(math.log(0.8 / 0.6))
    assert found["same_speaker"] == (expected > found["threshold"])
    assert found["posterior"] == pytest.approx(1 / (1 + 4 * math.exp(-found["llr"])))
    assert 0 < found["test"]["speech_seconds"] <= 12 < found["enroll"]["speech_seconds"] + 4
    assert "decision: not the same" in sh(f"ivtk verify --p-target 1e-40 {files}").stdout


def test_audio_without_speech_is_an_error(system, sh):
    *_, audio = first_trial()
    sh.fails(f"ivtk verify moved {audio} silence.wav", "silence.wav", "no speech")
    hiss = np.random.default_rng(0).normal(0, 0.01, 40000)
    for samples, rate, phrase in (
        (hiss, 8000, "no speech"),
        (hiss[:50], 8000, "too short"),
        (hiss, 4000, "needs 8000 Hz"),
        (hiss.reshape(-1, 2), 8000, "2 channels"),
        (hiss * np.nan, 8000, "NaN"),
    ):
        with pytest.raises(IvtkError, match=phrase):
            system.verify([audio], (samples, rate))
    with pytest.raises(IvtkError, match="list of one or more"):
        system.verify(audio, audio)


def test_gain_and_sample_type_do_not_matter(system):
    *_, enroll, audio = first_trial()
    samples, rate = soundfile.read(audio, dtype="int16")
    expected = system.verify(enroll, audio).llr
    for same in (samples, samples / 65536, samples.astype(float)):
        assert system.verify(enroll, (same, rate)).llr == pytest.approx(expected, abs=0.2)


def test_cases_beyond_the_calibration_are_flagged(system):
    *_, audio = first_trial()
    samples, rate = soundfile.read(audio)
    roar = np.random.default_rng(0).normal(0, 1.2 * samples.std(), len(samples))

    def warnings(enroll, test):
        return " ".join(system.verify([(enroll, rate)], (test, rate)).warnings)

    assert "test has 1." in warnings(samples, samples[rate : 5 * rate // 2])
    assert "dB SNR, outside" in warnings((samples + roar) / 4, samples)
    system.discount = None  # among so few voices, it is wary of identical conditions
    assert "trials can support" in warnings(samples, samples)
    model, test = Path("task/dev/trials").read_text().split()[:2]
    seen = system.verify(enrolments("dev")[model], read_map("task/dev/test/wav.scp")[test])
    assert not any("outside" in warning for warning in seen.warnings)


def test_a_tone_on_both_sides_is_no_evidence(system):
    *_, audio = first_trial()
    samples, rate = soundfile.read(audio)
    toned = (samples + np.sin(np.arange(len(samples))) * samples.std() / 3) / 2
    first, second = np.array_split(toned, 2)
    plain = SpeakerSystem(system.subsystems, system.detector, system.calibration)
    assert plain.verify([(first, rate)], (second, rate)).llr > 1
    result = system.verify([(first, rate)], (second, rate))
    assert result.llr == 0
    assert "both sides share" in " ".join(result.warnings)


def test_a_system_from_the_first_release_gives_its_ratio(sh):
    folder = ROOT / "data/released/0.1.0"
    line = "ivtk verify --json system enrolment.flac test.flac"
    found = json.loads(sh(line, cwd=folder).stdout)
    expected = json.loads((folder / "verify.json").read_text())
    assert found["llr"] == pytest.approx(expected["llr"], abs=2e-3)
    assert found["warnings"] == expected["warnings"]


def test_identify_follows_equation_7(system, sh, tiny):
    *_, audio = first_trial()
    line = f"ivtk identify --json --p-known 0.3 moved task/dev/enroll {audio}"
    found = json.loads(sh(line).stdout)
    ratios = {
        m: math.exp(system.verify(files, audio).llr) for m, files in enrolments("dev").items()
    }
    total = 0.7 + 0.3 * np.mean(list(ratios.values()))
    assert [c["speaker"] for c in found["candidates"]] == sorted(ratios, key=ratios.get)[::-1]
    for candidate in found["candidates"]:
        share = 0.3 / len(ratios) * ratios[candidate["speaker"]] / total
        assert candidate["posterior"] == pytest.approx(share, rel=1e-3)
    assert found["unknown_posterior"] == pytest.approx(0.7 / total, rel=1e-3)
    assert system.identify(enrolments("dev"), audio, p_known=0).speaker is None
    text = sh(f"ivtk identify moved '{tiny}/corpus/eval' {audio}").stdout
    assert text.startswith(f"speaker: {Path(audio).parts[-3]}\n")


def test_a_mixed_newer_or_missing_system_is_refused(system, tmp_path):
    copy = shutil.copytree("moved", tmp_path / "copy")
    shutil.copy(copy / "subsystem1", copy / "subsystem2")
    with pytest.raises(IvtkError, match=r"subsystem2.*copy the whole system"):
        SpeakerSystem.load(copy)
    manifest, _ = load_model(f"{copy}/manifest", Manifest)
    with Outputs() as outputs:
        save_model(outputs.open(f"{copy}/manifest"), replace(manifest, method_version=99))
    with pytest.raises(IvtkError, match="version 99"):
        SpeakerSystem.load(copy)
    with pytest.raises(IvtkError, match="no system"):
        SpeakerSystem.load(tmp_path)
