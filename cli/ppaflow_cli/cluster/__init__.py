"""What the commands that need a cluster share."""
