"""The classes that do I/O."""
