"""A Launchpad simulator: the API, webhooks and apt repositories of PPAs. It shares no code with ppaflow's client."""
