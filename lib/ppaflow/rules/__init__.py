"""Decisions as pure functions: facts and a time go in, a plan comes out."""
