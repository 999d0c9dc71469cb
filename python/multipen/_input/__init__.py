"""Reads and checks what the user passes, and splits the rows."""
