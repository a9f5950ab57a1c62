"""Files and streams. Knows no mathematics."""
