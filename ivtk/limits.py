"""Sizes past which input is refused. Each is far above real use."""

RECORD_BYTES = 2 << 30
KEY_BYTES = 4096
LINE_BYTES = 16 << 20
CONFIG_BYTES = 1 << 20
PICTURE_BYTES = 64 << 20
RECORDING_HOURS = 12
ALL_PAIRS = 10**9  # models times tests, where every pair is scored or stored
