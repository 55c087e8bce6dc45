"""The schemes, one file for each family. A learned one's network has `report` and `precode`."""
