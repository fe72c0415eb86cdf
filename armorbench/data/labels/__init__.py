"""One reader for each label format. All give `Labels`, in the pixels of the upright image."""
