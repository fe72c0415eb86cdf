"""Help for writing a plugin: a package to start from, and a check of the contract."""
