"""The compiled core, and the threads, memory and workers that it runs on."""
