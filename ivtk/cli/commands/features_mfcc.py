"""The command from audio to features."""

from ivtk.arrays import rng_for
from ivtk.cli.audio_options import AudioInput, mfcc_options
from ivtk.cli.command import arguments, command, flag, seed_option
from ivtk.cli.run import Run
from ivtk.frontend import mfcc
from ivtk.frontend.normalize import normalize_whole
from ivtk.io.audio import Signal
from ivtk.rows import Rows


@command("scp:wav.scp ark,scp:mfcc.ark,mfcc.scp")
@mfcc_options("duration")
@flag("--subtract-mean", "Subtract each utterance's mean.")
@flag("--compress", "Store the features in Kaldi's lossy compressed form.")
@seed_option
@arguments("wav_rspecifier", "feats_wspecifier")
def compute_mfcc(
    run: Run,
    source: AudioInput,
    options: mfcc.MfccOptions,
    subtract_mean: bool,
    compress: bool,
    seed: int,
    wav_rspecifier: str,
    feats_wspecifier: str,
) -> None:
    """Compute mel-frequency cepstra, with log energy in column 0.

    Options have the names and meanings of Kaldi's compute-mfcc-feats, so --config reads its
    mfcc.conf. Give --preset kaldi with it, for Kaldi's defaults.
    """

    def compute(key: str, audio: Signal) -> Rows:
        rng = rng_for(seed, key) if options.dither else None
        feats = mfcc.mfcc_rows(audio.samples, options.at_rate(audio.rate), rng)
        return normalize_whole(feats) if subtract_mean else feats

    source.write_arrays(run, compute, wav_rspecifier, feats_wspecifier, compress)
