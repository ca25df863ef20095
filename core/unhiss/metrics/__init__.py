"""Scores of enhanced speech, against a clean reference or without one."""
