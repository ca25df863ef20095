"""Reading and writing recordings as streams of blocks."""
