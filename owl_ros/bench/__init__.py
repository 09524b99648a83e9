"""`owl bench`: times the agent, a plain PyTorch node and the bare network on one machine."""
