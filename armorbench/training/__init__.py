"""The one training loop, and the augmentation steps that recipes are made of."""
