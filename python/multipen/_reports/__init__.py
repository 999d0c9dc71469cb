"""What can be said of a tuned model."""
