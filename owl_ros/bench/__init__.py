"""`owl bench`: the agent, the usual design and the bare network, on one machine."""
