"""ppaflow as real processes on a real control plane, while things are killed, paused and lost."""
