"""Saving what an agent does and thinks."""
