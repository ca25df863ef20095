"""The neural methods. All share one training loop and one way of being run."""
