"""Speed across the whole interface, on shapes and seeds that the workloads do not use."""
