"""Solves a problem in the compiled core. Only this layer knows the solver forms."""
