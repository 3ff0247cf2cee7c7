"""Classifiers that must answer alike on views of one image."""
