"""The two models, their compiled kernels and the local minimiser."""
