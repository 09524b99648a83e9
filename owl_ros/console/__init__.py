"""The operator's web page. It knows the agent only as a Desk and a Board."""
