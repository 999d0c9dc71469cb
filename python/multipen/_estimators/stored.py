"""The layouts of the fitted state that a pickle holds."""

FORMAT_VERSION = 1
