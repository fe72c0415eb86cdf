"""Finding plugins, giving them options and fingerprinting their code."""
