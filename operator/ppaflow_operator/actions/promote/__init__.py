"""`promote`: `action` decides whether a run may go, and `copying` sees its copies through."""
