"""A subscription's webhook: its route, its registration in Launchpad, and whether deliveries arrive."""
