"""Every feature, on every shape, size and interface, beside its peers."""
