"""Audio to features. Arrays in, arrays out."""
