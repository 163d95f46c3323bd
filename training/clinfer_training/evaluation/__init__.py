"""`clinfer evaluate`: a model on a site's own labelled cases."""
