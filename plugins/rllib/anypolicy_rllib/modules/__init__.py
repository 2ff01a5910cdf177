"""RLModules: the networks and connectors of the new API stack."""
