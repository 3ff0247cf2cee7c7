"""Classifiers that join pseudo-labels to consistency over strong or mixed views."""
