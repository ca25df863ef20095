"""Folders and archives of recordings, and cleaning many of them."""
