"""Phones: decoding them with pocketsphinx, and counting them in cuts of a recording."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from ivtk.arrays import Array
from ivtk.frontend.cuts import even_pieces

DECODER_RATE = 16000
_FRAMES_PER_SECOND = 100
_PIECE_SECONDS = 60  # the decoder's memory grows with the length
# Silence, and noises as Sphinx and Kaldi spell them.
_NOT_SPEECH = re.compile(r"sil|sp|spn|nsn|pau|h#|\+.*\+|<.*>|\[.*\]", re.IGNORECASE)
_WORD_POSITION = re.compile(r"_[BEIS]$")


@cache
def _decoder(beam: float) -> Any:
    from pocketsphinx import Decoder, get_model_path

    phone_model = get_model_path("en-us/en-us-phone.lm.bin")
    search = {"beam": beam, "pbeam": beam, "lw": 2.0, "topn": 2}
    return Decoder(allphone=phone_model, lm=None, dict=None, loglevel="FATAL", **search)


def decode_phones(samples: Array, beam: float = 1e-10) -> list[tuple[float, float, str]]:
    """(start, seconds, phone) for 16 kHz samples. One decoder serves a process: use one thread."""
    decoder = _decoder(beam)
    phones = []
    for piece in even_pieces(len(samples), _PIECE_SECONDS * DECODER_RATE):
        decoder.reinit_feat()  # or its noise estimate would carry over from other audio
        decoder.start_utt()
        integers = np.rint(samples[piece].clip(-1, 1) * 32767).astype(np.int16)
        decoder.process_raw(integers.tobytes(), full_utt=True)
        decoder.end_utt()
        for phone in decoder.seg() or ():
            start = piece.start / DECODER_RATE + phone.start_frame / _FRAMES_PER_SECOND
            seconds = (phone.end_frame + 1 - phone.start_frame) / _FRAMES_PER_SECOND
            phones.append((start, seconds, phone.word))
    return phones


def count_phones(
    phones: Iterable[tuple[float, float, str]], durations: Iterable[float]
) -> dict[str, Counter[str]]:
    """The phones that start in the first seconds of speech, by duration, and then "full"."""
    named = [(seconds, _WORD_POSITION.sub("", phone)) for _, seconds, phone in sorted(phones)]
    spoken = [(seconds, phone) for seconds, phone in named if not _NOT_SPEECH.fullmatch(phone)]
    names = [phone for _, phone in spoken]
    borders = np.cumsum([0.0, *(seconds for seconds, _ in spoken)]).round(6)
    return {
        f"{duration:g}": Counter(names[: np.searchsorted(borders, duration)])
        for duration in sorted(durations)
        if duration <= borders[-1]
    } | {"full": Counter(names)}
