"""The methods. A new one is its settings, its maths, and a line in `table.py`."""
