"""Continuous mixtures: forests of one shape, and the decoder that spreads them over a space."""
