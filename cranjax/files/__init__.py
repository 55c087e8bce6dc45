"""Users' files: arrays of channels to read, and folders to write into."""
