# Generated from ../_async/__init__.py by `check.sh generate`. Do not edit.
"""The classes that do I/O."""
