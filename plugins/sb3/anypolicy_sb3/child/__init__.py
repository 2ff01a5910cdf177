"""Runs in an interpreter that has Stable-Baselines3, and may not have anypolicy."""
