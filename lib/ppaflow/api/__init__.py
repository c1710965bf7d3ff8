"""The four kinds. The CRDs are generated from these models."""
