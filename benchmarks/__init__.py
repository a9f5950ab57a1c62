"""Timings of whole processes. Run them through `make bench`, `make bench-full` and so on."""
