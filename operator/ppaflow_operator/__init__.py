"""The operator: observe Launchpad, decide, apply."""
