"""The one way from Launchpad to facts, for the operator and the command line."""
