"""The commands, by subject. No module here imports another."""
