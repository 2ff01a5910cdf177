"""Policies of the old API stack, with the models that its catalog builds."""
