"""What is fitted: families, penalties, terms, designs, and the ranges of penalties."""
