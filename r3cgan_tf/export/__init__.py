"""A `Predictor` and a `Sampler` in forms that need none of this package."""
