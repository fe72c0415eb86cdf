"""Jobs beside the matrix: pre-training, photographs of printed patches, and the manifold analysis."""
