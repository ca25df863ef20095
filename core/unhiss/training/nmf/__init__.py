"""Training the NMF methods, which needs no torch."""
