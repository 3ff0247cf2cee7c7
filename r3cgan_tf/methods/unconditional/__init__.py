"""GANs whose generator takes no label."""
