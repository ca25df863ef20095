"""Training the networks. The only place with torch."""
