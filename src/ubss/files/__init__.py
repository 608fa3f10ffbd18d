"""Read and write recordings and matrices."""
