"""What every ppaflow program shares: the API kinds, the Launchpad client and the rules."""
