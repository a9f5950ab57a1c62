"""The command line: each command parses, reads, calls and writes."""
