"""Repeating a step along sequences."""
