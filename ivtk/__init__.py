"""Speaker verification on short and noisy speech, in Kaldi's style."""

__version__ = "0.2.0"
