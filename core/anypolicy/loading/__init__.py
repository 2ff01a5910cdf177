"""From a path to an agent."""
