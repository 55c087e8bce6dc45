"""The methods that design W, one file per family."""
