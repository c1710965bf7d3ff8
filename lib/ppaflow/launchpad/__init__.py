"""Everything that speaks Launchpad: names, payloads, the API and apt indexes."""
