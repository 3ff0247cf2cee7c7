"""People's own folders, zip files and label tables."""
