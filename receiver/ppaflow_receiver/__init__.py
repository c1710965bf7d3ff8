"""The webhook receiver: verify, validate, store."""
