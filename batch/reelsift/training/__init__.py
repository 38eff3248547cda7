"""Train the violence detector: labelled clips, their features, the fit and its curves."""
