"""Features to i-vectors: the UBM, Baum-Welch statistics and the extractor."""
