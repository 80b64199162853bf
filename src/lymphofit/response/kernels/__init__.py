"""The compiled numerical code behind the built-in response models."""
