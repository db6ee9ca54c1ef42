"""Numerical kernels that plugin families share. They register nothing, and stand on `pettk.base` alone."""
