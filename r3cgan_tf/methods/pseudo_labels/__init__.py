"""Classifiers that learn their own guesses, or each other's."""
