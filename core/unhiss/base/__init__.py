"""What every layer uses: errors, limits, array types, progress, and care for files and processes."""
