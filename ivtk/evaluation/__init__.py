"""Scores to metrics, plots and reports."""
