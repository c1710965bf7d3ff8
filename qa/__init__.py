"""Checks that are too long for the test suite: benchmarks, chaos, and the shipped image in Pods."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
