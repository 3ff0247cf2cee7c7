"""GANs that generate by class."""
