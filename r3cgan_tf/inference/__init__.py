"""A trained run in use: the `Predictor`, the `Sampler`, and the `Model` that holds both."""
