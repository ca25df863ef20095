"""The way of one recording: decode, a list of stages, encode."""
