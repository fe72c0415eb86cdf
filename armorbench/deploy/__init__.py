"""Taking a defended detector out of a run: to new images, or to other tools."""
