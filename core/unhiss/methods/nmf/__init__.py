"""Non-negative matrix factorisation, after Chung, Plourde and Champagne (2014).

Equation numbers are that paper's. Its matrices are transposed here, so that a frame is a row:
V (frames, bins) is near H (frames, bases) times W (bases, bins).
"""
