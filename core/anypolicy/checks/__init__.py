"""Proving an agent right."""
