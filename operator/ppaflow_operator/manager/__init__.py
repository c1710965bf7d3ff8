"""The process: leadership, watches, metrics, and a controller for each subscription."""
