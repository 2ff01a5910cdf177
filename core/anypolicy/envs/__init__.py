"""Making environments as an agent needs them."""
