"""The operator's web page. It reaches the agent only through a ClassAdmin and an AgentStatus."""
