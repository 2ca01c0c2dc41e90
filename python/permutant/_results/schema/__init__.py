"""The file format, with every key written out. It names nothing else in the package."""
