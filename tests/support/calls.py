"""Recordings that are as quick to clean as any can be, and all differ."""

from tests.support.signals import hiss, wav_bytes


def call(seed):
    return wav_bytes(hiss(2_000, seed=seed), 8_000)
