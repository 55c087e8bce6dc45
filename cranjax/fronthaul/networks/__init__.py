"""The learned methods' networks: the paper's, and our compact ones."""
