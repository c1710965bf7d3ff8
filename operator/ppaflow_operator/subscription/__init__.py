"""One subscription's controller: its loop, its configuration and its status."""
