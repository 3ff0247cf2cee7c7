"""A run on disk: its settings, its record, its checkpoints, and the formats of earlier releases."""
