"""Other ways to serve the same models. Each runs the same task code, checks included."""
