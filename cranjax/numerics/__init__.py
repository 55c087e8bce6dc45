"""Linear algebra, eigenvectors, branches under `vmap`, and the choice of precision."""
