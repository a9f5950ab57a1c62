"""Corpora and protocols: folders of audio to data directories and keys."""
