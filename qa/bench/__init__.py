"""Benchmarks: the real processes on a real control plane, beside a textbook kopf operator."""
