"""Reading and checking subscriptions in files, for `lint` and `preview`."""
