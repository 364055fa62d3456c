"""Enumerators: margins in, a count distribution out."""
