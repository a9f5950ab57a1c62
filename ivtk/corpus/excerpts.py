"""Random excerpts of utterances, as segments: the raw material of augmented copies."""

from collections.abc import Sequence

from ivtk.arrays import rng_for
from ivtk.corpus.directories import durations_of, segments_of
from ivtk.frontend.cuts import truncation_cuts
from ivtk.io.datadir import DataDir

_STEPS_PER_SECOND = 1000


def sample_excerpts(
    data: DataDir, lengths: Sequence[float], most: int, suffix: str, seed: int
) -> DataDir:
    """Up to `most` excerpts of each utterance that do not overlap, with an utt2orig.

    An utterance draws one of the `lengths`, in seconds, and stays whole if it is shorter.
    """
    durations = durations_of(data)
    tables: dict[str, dict[str, str]] = {"segments": {}, "utt2dur": {}, "utt2orig": {}}
    for recording, utterances in segments_of(data).items():
        for utterance in utterances:
            rng = rng_for(seed, utterance.key + suffix)
            total = int(durations[utterance.key] * _STEPS_PER_SECOND)
            length = max(round(float(rng.choice(lengths)) * _STEPS_PER_SECOND), 1)
            cuts = truncation_cuts(total, length, most, rng=rng) or [slice(0, total)]
            channel = "" if utterance.channel is None else f" {utterance.channel}"
            for number, cut in enumerate(cuts, 1):
                key = f"{utterance.key}{suffix}-{number}"
                start, end = (
                    utterance.start + step / _STEPS_PER_SECOND for step in (cut.start, cut.stop)
                )
                tables["segments"][key] = f"{recording} {start:.3f} {end:.3f}{channel}"
                tables["utt2dur"][key] = f"{end - start:.3f}"
                tables["utt2orig"][key] = utterance.key
    speakers = {key: data.utt2spk[source] for key, source in tables["utt2orig"].items()}
    return DataDir(tables | {"utt2spk": speakers, "wav.scp": data.tables["wav.scp"]})
