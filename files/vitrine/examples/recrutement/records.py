"""Ce nom a déménagé."""

from vitrine.examples.recrutement import choose_records

__all__ = ["choose_records"]
