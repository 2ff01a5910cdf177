"""Runs under Coach's own interpreter, back to Python 3.7."""
