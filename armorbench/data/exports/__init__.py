"""From a folder as a labelling tool exported it to a site's frames."""
