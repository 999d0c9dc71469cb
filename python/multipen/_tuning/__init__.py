"""Chooses the penalties. Nothing here knows the model, its family or its solver."""
