"""`clinfer predict`: scores files, folders and tables with no server."""
