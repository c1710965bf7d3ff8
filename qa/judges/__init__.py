"""Other programs that say what can be installed, to hold the dependency check against."""
