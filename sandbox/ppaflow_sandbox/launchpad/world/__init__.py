"""What Launchpad holds and how it changes. Nothing here does I/O, and time comes from the world's clock."""
