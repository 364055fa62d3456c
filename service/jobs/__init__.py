"""Work that is past the direct limit: its store, its consumer and its routes."""
