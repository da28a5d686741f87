"""A study's dossier: its files, manifest and provenance."""
