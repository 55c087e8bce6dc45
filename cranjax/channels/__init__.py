"""Where channels come from: layouts, propagation, estimation error and users' files."""
