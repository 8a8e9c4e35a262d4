"""Using a fit: its tables, and its predictions for new documents."""
