"""How far the versions that a person names have got in a PPA, for `wait`, `promote` and `rollback`."""
