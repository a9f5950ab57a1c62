"""Embeddings to calibrated scores."""
