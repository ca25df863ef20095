"""Telling what a recording holds: speech, what else is to be kept, and damage."""
