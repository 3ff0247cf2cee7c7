"""Semi-supervised methods. A file here that sets `METHOD` is one, under the file's name."""
