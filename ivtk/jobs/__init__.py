"""Running job arrays locally and on clusters. Knows no mathematics."""
