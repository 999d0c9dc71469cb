"""How well the defaults predict, by nested cross-validation."""
