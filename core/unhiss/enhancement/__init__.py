"""The audio path: decode, STFT, method, limit the attenuation, inverse STFT, encode."""
