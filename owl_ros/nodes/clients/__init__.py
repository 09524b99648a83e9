"""Clients of a running agent, for the console, the command line and the demo."""
