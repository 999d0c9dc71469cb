"""The paper's simulations, and statistical checks of the bounds and of `tuning_cost`."""
