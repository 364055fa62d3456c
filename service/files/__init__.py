"""From uploaded files to request bodies. A file is held in memory for its request, and never written anywhere."""
