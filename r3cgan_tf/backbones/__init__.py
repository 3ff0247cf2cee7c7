"""A pretrained classifier: its weights, what the budget affords, its features and its head."""
